"""compat and a hand-written noxfile, measured in the same run. docs/performance.md has the method."""
