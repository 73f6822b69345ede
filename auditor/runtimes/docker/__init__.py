"""The Docker Engine API, with its replies and errors turned into our types."""
