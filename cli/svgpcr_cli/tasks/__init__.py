"""The Slicer CLI tasks that Digital Slide Archive runs in the Docker image."""
