"""What each command's result shows, whatever the format."""
