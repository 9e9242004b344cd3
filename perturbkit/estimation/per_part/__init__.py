"""Nuisances fitted for one effect at a time, with any learner."""
