"""Pixels at a physical scale, the tissue mask and stain normalisation."""
