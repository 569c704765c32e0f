"""Asking once for the pixel size of a slide whose file has none."""

from contextlib import suppress

from girder.constants import AccessType
from girder.exceptions import AccessException, RestException
from girder.models.item import Item
from girder_large_image.models.image_item import ImageItem
from large_image.exceptions import TileGeneralError

from girder_svgpcr.conventions.marks import MPP_KEY, Record
from girder_svgpcr.conventions.study import MPP_RANGE, is_pixel_size, is_slide, remembered_mpp

GIVER = "svgpcrMppUserId"
"""A field of the item that no route shows or sets."""


def missing_pixel_size(item: Record) -> Record | None:
    """None if the file has a pixel size; else what someone has given, if anyone has."""
    with suppress(TileGeneralError):  # The job says what is wrong with the slide.
        header = ImageItem().getMetadata(item) if is_slide(item) else None
        if header and not is_pixel_size(1000 * (header.get("mm_x") or 0)):
            return {"given": remembered_mpp([item])}
    return None


def remember_pixel_size(item: Record, user: Record, text: str) -> None:
    """Anyone who may annotate gives it first. Only she, or one who may write, changes it."""
    mpp = None
    with suppress(ValueError):
        mpp = float(text.replace(",", "."))
    if not is_pixel_size(mpp):
        low, high = MPP_RANGE
        raise RestException(f"The pixel size must be a number from {low:g} to {high:g} µm.")
    if not (missing := missing_pixel_size(item)) or missing["given"] == mpp:
        return
    is_hers = not missing["given"] or item.get(GIVER) == user["_id"]
    if not (is_hers or Item().hasAccess(item, user, AccessType.WRITE)):
        raise AccessException(
            f"Someone else gave {missing['given']:g} µm. Ask the folder's owner to change it."
        )
    Item().setMetadata(item | {GIVER: user["_id"]}, {MPP_KEY: mpp})
