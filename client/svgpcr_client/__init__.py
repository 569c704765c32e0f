"""Digital Slide Archive through girder-client."""
