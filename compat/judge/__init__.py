"""Attempts to a verdict, verdicts to drift, and logs to causes."""
