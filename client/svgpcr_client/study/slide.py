"""A slide on a Girder server, read region by region."""

import io
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from svgpcr.errors import ServerError, SlideError
from svgpcr.grid import Box
from svgpcr.options import SlideOptions
from svgpcr.slides.slide import Header, Slide
from svgpcr_client.conventions.study import is_slide, remembered_mpp
from svgpcr_client.places import locate
from svgpcr_client.rest.server import Record, RefusedError, Server


def locate_slide(server: Server, address: str) -> Record:
    """The item of a slide, given by its own address or by its file's, as HistomicsUI does."""
    found = locate(server, address, "file", "item")
    item: Record = server.get(f"item/{found['itemId']}") if "itemId" in found else found
    if not is_slide(item):
        raise SlideError(
            f"{item['name']} is not a slide that the server can show. "
            "Open it in Girder and make it a large image."
        )
    return item


def with_remembered_mpp(options: SlideOptions, copies: Iterable[Record]) -> SlideOptions:
    """A pixel size that was given for one slide beats one given for all that lack it."""
    if options.force_mpp:
        return options
    return replace(options, mpp=remembered_mpp(copies) or options.mpp)


class GirderSlide:
    """Pixels come from the server, or faster from `local_file` if that is the same slide."""

    def __init__(
        self,
        server: Server,
        item: Record,
        options: SlideOptions = SlideOptions(),
        local_file: Path | None = None,
    ) -> None:
        self.item = item
        self.options = with_remembered_mpp(options, [item])
        self._server = server
        self._local_file = local_file

    @cached_property
    def header(self) -> Header:
        return self._local.header if self._local else self._served_header

    @cached_property
    def fingerprint(self) -> str:
        # Replacing a file's content keeps its id, and renews `created`.
        return " ".join(str(self._file[key]) for key in ("_id", "size", "created"))

    def read(self, box: Box, downsample: int) -> NDArray[Any]:
        if self._local:
            return self._local.read(box, downsample)
        if downsample == 2 and not self._has_half_size:
            # The server would make this level sharper than a local file's is made, and a 40x
            # scan is mapped from it.
            full = self._region(box.scaled(2), 1)
            halved = cv2.resize(full, (box.width, box.height), interpolation=cv2.INTER_AREA)
            return np.atleast_3d(halved)
        return self._region(box, downsample)

    def _region(self, box: Box, downsample: int) -> NDArray[Any]:
        try:
            content = self._server.download(
                f"item/{self.item['_id']}/tiles/region",
                **vars(box.scaled(downsample)),
                width=box.width,
                height=box.height,
                frame=self.header.frame,
                style='{"icc": false}',  # As a local file is read.
                # The default is JPEG, which would change the pixels; PNG takes long to encode.
                encoding="TIFF",
                tiffCompression="raw",
            )
            pixels = np.atleast_3d(np.array(Image.open(io.BytesIO(content))))
        except (RefusedError, OSError) as error:
            raise self._unreadable(error) from error
        except ServerError as error:  # A damaged tile is a 500, like the server's own faults.
            raise ServerError(f"{self.item['name']} cannot be read: {error}") from error
        if pixels.shape[:2] != box.shape:  # large-image crops a region without saying so.
            raise self._unreadable(f"{pixels.shape[:2]} pixels came in place of {box.shape}")
        return pixels

    @cached_property
    def _file(self) -> Record:
        return dict(self._server.get(f"file/{self.item['largeImage']['fileId']}"))

    @cached_property
    def _has_half_size(self) -> bool:
        """Whether the file holds that level. The header lists every level, stored or not."""
        inner = self._server.find(f"item/{self.item['_id']}/tiles/internal_metadata") or {}
        second = inner.get("openslide", {}).get("openslide.level[1].downsample")
        return round(float(second)) == 2 if second else inner.get("populatedLevels") != 1

    @cached_property
    def _served_header(self) -> Header:
        try:
            metadata = self._server.get(f"item/{self.item['_id']}/tiles")
        except RefusedError as error:
            raise self._unreadable(error) from error
        return Header.from_large_image(self.item["name"], metadata, self.options)

    @cached_property
    def _local(self) -> Slide | None:
        """A file can arrive cut short, or without its companions and so as a mere thumbnail."""
        path = self._local_file
        if path is None or not path.is_file() or path.stat().st_size != self._file["size"]:
            return None
        from svgpcr.slides.local import LocalSlide

        try:
            local = LocalSlide(path, self.options)
        except SlideError:
            return None
        ours, served = local.header, self._served_header
        same = (ours.bounds, ours.known_mpp, ours.frames) == (
            served.bounds,
            served.known_mpp,
            served.frames,
        )
        return local if same else None

    def _unreadable(self, reason: object) -> SlideError:
        return SlideError(
            f"{self.item['name']} cannot be read ({reason}). Check that it opens in the viewer."
        )
