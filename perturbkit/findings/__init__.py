"""Does the composition matter, which parts differ, and which drive the outcome."""
