"""The methods that the paper compares SVGPCR with."""
