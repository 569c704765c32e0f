"""A trained model, its record of the crowd, and its file."""
