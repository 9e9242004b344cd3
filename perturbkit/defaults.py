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
#: What `differential` takes to be unchanged, and where `reallocate` states a change.
RELATIVE_TO, AT = "typical", "everyone"
#: The augmenter, and the share of the total weight that its samples get.
AUGMENTER, SYNTHETIC_SHARE = "aitchison_mixup", 0.5
#: Synthetic samples for each real one: in a table that is written out, and inside a fit.
WRITTEN_FACTOR, FITTED_FACTOR = 10, 3
#: How often `evaluate` draws its folds.
EVALUATION_REPEATS = 3
#: The parts in a sample, and the batches of samples, that the laws are checked on.
CHECKED_PARTS, CHECKED_EXAMPLES = 5, 25
