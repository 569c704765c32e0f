"""The `svgpcr` command and the Slicer CLI tasks."""
