"""A tissue map: classifying blocks, measuring areas and writing files."""
