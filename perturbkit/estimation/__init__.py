"""Folds, learners, scores and the screen."""
