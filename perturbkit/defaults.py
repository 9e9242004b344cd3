"""The defaults that Python and the command share. The command's help needs nothing else."""

ESTIMATOR = "adaptive"
FOLDS = 5
REPEATS = 1
SEED = 0
#: The coverage of the intervals.
LEVEL = 0.95
#: What a screen tries on each part, and on each set of parts.
PART_EFFECTS, SET_EFFECTS = ("cfi_mult", "cke"), ("cai_mult", "cae")
#: How many of its most important parts a model is explained by.
EXPLAINED_PARTS = 50
#: What `calibrate` plants: how much parts differ, and the effect of doubling a driver.
FOLD_CHANGE, SLOPE = 2.0, 0.2
#: How many outcomes `calibrate` simulates.
CALIBRATION_DRAWS = 24
