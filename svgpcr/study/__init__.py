"""A study: its slides, who drew what on them, and its settings."""
