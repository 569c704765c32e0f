"""File formats to shapes and back, shapes to cells, and class grids to polygons."""
