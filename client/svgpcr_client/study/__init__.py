"""A Girder folder as a study."""
