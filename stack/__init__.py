"""A local Digital Slide Archive, for the tests and for `make dsa`. It listens on loopback only."""
