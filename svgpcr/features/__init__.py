"""Backbones, shared and per-window feature extraction, and the feature cache."""
