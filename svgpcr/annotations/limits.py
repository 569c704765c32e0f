"""Limits on input, far above real use. Past one, a quick refusal beats a run that never ends."""

ANNOTATION_BYTES = 500_000_000
SETTINGS_BYTES = 1_000_000
NESTING = 200
"""Levels of JSON, XML or YAML. The JSON parser has this limit built in."""
VERTICES = 10_000_000
"""In one file or document."""
OVERLAPS = 2_000_000
"""Pairs of one person's shapes on a slide that show, and whose bounds overlap."""
CROSSINGS = 200_000
"""The same among the edges of one open line, or one outline that needs repair."""
COORDINATE_PX = 10_000_000
MASK_PIXELS = 170_000_000
MASK_CORNERS = 5_000_000
REGION_VERTICES = 100_000
REGION_SHAPES = 1_000
CLASSES = 250
"""A class must fit in a byte, beside "none" and "unclassified"."""
ANNOTATORS = 2_000
