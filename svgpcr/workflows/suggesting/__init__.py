"""The steps of `suggest`: look at the tissue, then queue places to review and plan new work."""
