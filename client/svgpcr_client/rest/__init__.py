"""The connection to Girder."""
