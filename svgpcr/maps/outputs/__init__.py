"""The files of a map. A new one is a `MapOutput`, and a line in `OUTPUTS`."""

from svgpcr.maps.outputs import areas, images, outlines, overlay

OUTPUTS = (
    outlines.DOCUMENT,
    outlines.GEOJSON,
    areas.AREAS,
    images.LABELS,
    overlay.OVERLAY,
    images.PROBABILITIES,
    images.UNCERTAINTY,
)
