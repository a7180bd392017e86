"""From a copy of the source to a wheel that has been audited."""
