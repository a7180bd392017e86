"""When a release gained or lost something."""
