"""The folder, packages and variables in which an attempt runs, clean at its start."""
