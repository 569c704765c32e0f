"""Opens a STUDY or SLIDE argument, which is a local path or an address on a Girder server."""

from functools import cache
from typing import TYPE_CHECKING

from svgpcr.options import SlideOptions

if TYPE_CHECKING:
    from svgpcr.slides.slide import Slide
    from svgpcr.study.study import Study
    from svgpcr_client.rest.server import Server

ON_A_SERVER = ("girder:", "http://", "https://")


def open_study(text: str, options: SlideOptions) -> "Study":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.study.local import LocalStudy

        return LocalStudy(text, options)

    from svgpcr_client.places import locate
    from svgpcr_client.study.folder import GirderStudy

    return GirderStudy(_server(), locate(_server(), text, "folder"), options)


def open_slide(text: str, options: SlideOptions) -> "Slide":
    if not text.startswith(ON_A_SERVER):
        from svgpcr.slides.local import LocalSlide

        return LocalSlide(text, options)

    from svgpcr_client.study.slide import GirderSlide, locate_slide

    return GirderSlide(_server(), locate_slide(_server(), text), options)


@cache
def _server() -> "Server":
    from svgpcr_client.rest.server import connect

    return connect()
