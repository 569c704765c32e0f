"""From an annotation file's bytes to drawings, whatever its format."""

from pathlib import PurePath

from pydantic_core import from_json

from svgpcr.annotations import limits
from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.formats.dsa import read_documents
from svgpcr.annotations.formats.geojson import is_geojson, read_geojson
from svgpcr.annotations.formats.mask import MaskKey, read_mask
from svgpcr.annotations.formats.xml import read_xml
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import decoded, require_size, tidy
from svgpcr.errors import AnnotationError

MASK_SUFFIXES = frozenset({".png", ".tif", ".tiff"})
OUTLINE_SUFFIXES = frozenset({".json", ".anot", ".geojson", ".xml"})


@collector_paused()
def read_annotations(
    content: bytes, source: str, key: MaskKey, slide_px: tuple[int, int]
) -> list[Drawing]:
    """`source` ends in the file's name. `key` and the slide's width and height are for masks."""
    require_size(len(content), source, limits.ANNOTATION_BYTES, AnnotationError)
    suffix = PurePath(source).suffix.lower()
    if suffix in MASK_SUFFIXES:
        return [read_mask(content, source, key, slide_px)]
    if suffix == ".xml":
        return [read_xml(content, source)]
    text = decoded(content, source, limits.ANNOTATION_BYTES, AnnotationError)
    try:
        parsed = from_json(text.encode(errors="replace"))
    except ValueError as error:
        reason = tidy(str(error)).replace("recursion limit", f"nesting limit of {limits.NESTING}")
        raise AnnotationError(
            f"{source} cannot be read as JSON ({reason}). Export it again."
        ) from error
    return [read_geojson(parsed, source)] if is_geojson(parsed) else read_documents(parsed, source)
