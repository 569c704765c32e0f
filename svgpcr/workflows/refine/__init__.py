"""Corrections: one person's strokes, which her own maps follow and her model learns from."""
