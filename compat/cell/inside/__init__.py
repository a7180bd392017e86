"""Scripts that run in a cell's environment: the standard library only, and Python 3.7 syntax."""
