"""Giving annotators the study's published model, which lies in a folder that they cannot read."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from svgpcr_client.conventions.marks import mark_of
from svgpcr_client.conventions.study import HANDED_DOWN, handed_down_mark
from svgpcr_client.rest.server import Record, Server
from svgpcr_client.results.storage import ResultFolder
from svgpcr_client.study.models import fetch_model


def hand_down(server: Server, file: Record | None, named: str, folders: Iterable[Record]) -> None:
    """Leaves each folder one copy of `file`, or none. A copy holds nothing about annotators."""
    mark = handed_down_mark(named, file) if file else {}
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "model")
        for results in (ResultFolder(server, folder) for folder in folders):
            there = results.items(HANDED_DOWN)
            if file and mark not in map(mark_of, there):
                if not path.exists():
                    fetch_model(server, file).model.anonymous().save(path)
                results.store("Published model", {file["name"]: path}, mark)
            for item in there:
                if mark_of(item) != mark:
                    server.delete(f"item/{item['_id']}")
