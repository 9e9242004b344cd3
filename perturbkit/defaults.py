"""The defaults that Python and the command share. The command's help needs nothing else."""

ESTIMATOR = "partially_linear"
FOLDS = 5
REPEATS = 1
SEED = 0
#: The coverage of the intervals.
LEVEL = 0.95
