"""What jobs leave on the server: layers and stored files."""
