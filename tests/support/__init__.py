"""Made-up frameworks, an index that serves them, and small projects that use them."""
