"""From a grid of labels to polygons."""
