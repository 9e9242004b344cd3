"""Influence values in; intervals, multiplicity and sensitivity out. Nothing here fits a model."""
