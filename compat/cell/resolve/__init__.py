"""Which release, Python and packages an attempt gets."""
