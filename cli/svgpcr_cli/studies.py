"""Opens a STUDY or SLIDE argument, which is a local path or an address on a Girder server."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svgpcr.slides.slide import Slide
    from svgpcr.study.study import Study
    from svgpcr_client.server import Server

ON_A_SERVER = ("girder:", "http://", "https://")


def open_study(text: str) -> "Study":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.study.local import LocalStudy

        return LocalStudy(Path(text))

    from svgpcr_client.places import locate
    from svgpcr_client.study import GirderStudy

    return GirderStudy(_server(), locate(_server(), text, "folder"))


def open_slide(text: str) -> "Slide":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.slides.local import LocalSlide

        return LocalSlide(Path(text))

    from svgpcr_client.slide import GirderSlide, locate_slide

    return GirderSlide(_server(), locate_slide(_server(), text))


@cache
def _server() -> "Server":
    from svgpcr_client.server import connect

    return connect()
