"""The usual analyses, for comparison. Each gives estimates by part, then by outcome."""
