"""Opens a study, slide, model or maps, given as a local path or an address on a Girder server."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from svgpcr.api import ON_A_SERVER
from svgpcr.errors import SlideError
from svgpcr.options import SlideOptions

if TYPE_CHECKING:
    from svgpcr.maps.stored import StoredMap
    from svgpcr.slides.slide import Slide
    from svgpcr.study.study import Study
    from svgpcr.trained.model import TissueModel
    from svgpcr_client.rest.server import Server
    from svgpcr_client.study.folder import GirderStudy


def open_study(text: str, options: SlideOptions) -> "Study":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.study.local import LocalStudy

        return LocalStudy(text, options)

    return _folder(text, options)


def open_slide(text: str, options: SlideOptions) -> "Slide":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.study import local

        return local.open_slide(Path(text), options)

    from svgpcr_client.study.folder import GirderStudy
    from svgpcr_client.study.slide import locate_slide

    item = locate_slide(_server(), text)
    return GirderStudy.around(_server(), item["folderId"], options).opened(item)


def slides_at(text: str) -> list[str]:
    """A local folder stands for the slides in it, unless it is one slide, as in DICOM."""
    from svgpcr.slides.names import is_slide, slides_in

    if text.startswith(ON_A_SERVER) or not Path(text).is_dir() or is_slide(Path(text)):
        return [text]
    if not (found := slides_in(Path(text))):
        raise SlideError(f"There are no slides in {text}. Check the path.")
    return list(map(str, found))


def open_model(text: str) -> "TissueModel":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.trained.model import load_model

        return load_model(text)

    from svgpcr_client.study.models import fetch_model, locate_model

    return fetch_model(_server(), locate_model(_server(), text)).model


def open_maps(text: str) -> Sequence["str | StoredMap"]:
    if not text.startswith(ON_A_SERVER):
        return [text]

    from svgpcr_client.results.maps import maps_in

    return maps_in(_folder(text, SlideOptions()))


def _folder(text: str, options: SlideOptions) -> "GirderStudy":
    from svgpcr_client.places import locate
    from svgpcr_client.study.folder import GirderStudy

    return GirderStudy(_server(), locate(_server(), text, "folder"), options)


@cache
def _server() -> "Server":
    from svgpcr_client.rest.server import connect

    return connect()
