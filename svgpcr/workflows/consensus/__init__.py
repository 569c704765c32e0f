"""The consensus of a study: the inferred truth on all that was drawn, and how people agree."""
