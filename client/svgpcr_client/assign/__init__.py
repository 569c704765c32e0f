"""Giving each annotator a blinded folder, with regions to annotate."""
