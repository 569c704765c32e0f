"""From an annotation file's bytes to drawings, whatever its format.

Each format is a module with a `FORMAT`, and is listed in `FORMATS`.
"""

from importlib import import_module
from pathlib import PurePath

from svgpcr.annotations import limits
from svgpcr.annotations.bulk import collector_paused
from svgpcr.annotations.formats.format import Canvas, Format, MaskKey, Source
from svgpcr.annotations.shapes import Drawing
from svgpcr.annotations.text import require_size
from svgpcr.errors import AnnotationError

FORMATS: tuple[Format, ...] = tuple(
    import_module(f"{__name__}.{name}").FORMAT
    for name in ("geojson", "dsa", "halo", "aperio", "asap", "ndpa", "mask")
)
"""Of those that share a suffix, the first that recognises a file reads it."""
SUFFIXES = frozenset(suffix for one in FORMATS for suffix in one.suffixes)


@collector_paused()
def read_annotations(content: bytes, source: str, key: MaskKey, slide: Canvas) -> list[Drawing]:
    """The drawings in a file, in the base pixels of `slide`. `source` ends in the file's name."""
    require_size(len(content), source, limits.ANNOTATION_BYTES, AnnotationError)
    suffix = PurePath(source).suffix.lower()
    candidates = [one for one in FORMATS if suffix in one.suffixes]
    parsed = {parse: parse(content, source) for parse in {one.parse for one in candidates}}
    for candidate in candidates:
        if candidate.recognises(parsed[candidate.parse]):
            return candidate.read(parsed[candidate.parse], Source(source, slide, key))
    names = ", ".join(one.name for one in candidates or FORMATS)
    raise AnnotationError(
        f"{source} is in none of these formats: {names}. Export it in one of them, or as GeoJSON."
    )
