"""How well does a model predict, and does augmentation help? Cross-validated scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from perturbkit import defaults
from perturbkit.errors import InputError, unknown
from perturbkit.learn import metrics, score_tables
from perturbkit.learn.augmented import AugmentedClassifier, AugmentedRegressor
from perturbkit.learn.default import CompositionClassifier, CompositionRegressor
from perturbkit.learn.labelled import Labelled, label, remarks
from perturbkit.learn.maml import MAMLClassifier
from perturbkit.learn.score_tables import BASELINE
from perturbkit.learn.synthesis import Method, as_augmenter, check_amounts, generator
from perturbkit.learn.validation import held_out, plan_folds, testable
from perturbkit.simplex import Array

METHODS = ("aitchison_mixup", "feature_dropout", "cutmix")
# The default's own augmented member is off, or the baseline would not be free of augmentation.
_CLASSIFIERS = {
    "default": CompositionClassifier(augmentation=None, random_state=None),
    "forest": RandomForestClassifier(200),
    "maml": MAMLClassifier(random_state=None),
}
_REGRESSORS = {
    "default": CompositionRegressor(augmentation=None, random_state=None),
    "forest": RandomForestRegressor(200, max_features=1 / 3),
}


@attrs.frozen(eq=False)
class Evaluation:
    """Held-out scores of one model without augmentation (method "none") and with each method.

    For a numeric outcome, `r2` stands in the place of `auc`, and `rmse` in that of `brier`.

    Attributes:
        scores: One row per `method`: `auc` and `brier` (means over folds), `auc_sd` (between
            folds), `calibration_error` (the mean gap in `reliability`), and the 95% interval
            `auc_low` to `auc_high`.
        differences: One row per augmenting `method` and `metric` ("auc" or "brier"): the
            `difference` from "none", its 95% interval `ci_low` to `ci_high`, and a `p_value`.
        reliability: The points of the reliability curves: `method`, the class `label`, the mean
            `predicted` probability, the `observed` frequency, and `n` samples. Of two classes,
            only the second has a curve.
        folds: `n`, `auc` and `brier` for each `method`, `repeat` and `fold`. With cohorts, `fold`
            is the cohort that was left out.
        outcome_name: The outcome.
        classes: The number of samples in each class. It is empty for a numeric outcome.
        n_groups: The number of groups, or None.
        left_out: The IDs of the samples not used, by reason.
        notes: What was left out of the input, or assumed about it.
    """

    scores: pd.DataFrame
    differences: pd.DataFrame
    reliability: pd.DataFrame
    folds: pd.DataFrame
    outcome_name: str
    classes: dict[str, int]
    n_groups: int | None
    left_out: dict[str, list[Any]]
    notes: list[str]

    @property
    def metrics(self) -> list[str]:
        """The names of the measure of skill and of the measure of error."""
        return list(self.folds.columns[-2:])

    def to_frame(self) -> pd.DataFrame:
        """`scores`, with each method's differences beside them."""
        frame = self.scores
        for metric, rows in self.differences.groupby("metric"):
            rows = rows.drop(columns="metric").set_index("method")
            rows.columns = [f"{metric}_difference{end}" for end in ("", "_low", "_high", "_p")]
            frame = frame.join(rows, on="method")
        return frame


def evaluate(
    table: Any,
    outcome: Any,
    methods: str | Sequence[Method] | Mapping[str, Method] = METHODS,
    *,
    model: Any = "default",
    covariates: Any = None,
    groups: Any = None,
    cohorts: Any = None,
    compare: Sequence[object] | None = None,
    numeric: bool | None = None,
    folds: int = defaults.FOLDS,
    repeats: int = defaults.EVALUATION_REPEATS,
    factor: int = defaults.FITTED_FACTOR,
    seed: int = defaults.SEED,
    n_jobs: int = -1,
) -> Evaluation:
    """Cross-validate a model without and with each augmentation, on the same folds.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Classes or numbers, matched to the table by sample ID.
        methods: Augmenters or effects, by name or as instances. A mapping names them.
        model: "default", "forest", "maml", a classifier with `predict_proba`, or a regressor.
        covariates: Further columns to predict from, for the default model.
        groups: Subjects, or other sets of samples that no fold may split.
        cohorts: Studies or sites. Each is left out in turn, in the place of random folds.
        compare: Two classes to pick out of more, the reference first.
        numeric: Whether the outcome is a quantity, as in `augment`.
        folds: The number of folds; fewer are used if the classes are too small.
        repeats: How often the folds are drawn again.
        factor: Synthetic samples for each real one, for a model that takes weights.
        seed: The same seed gives the same result.
        n_jobs: The number of processes, or -1 for one per core.
    """
    if numeric is None and not isinstance(model, str) and not is_classifier(model):
        numeric = True
    data = label(
        table,
        outcome,
        covariates=covariates,
        groups=groups,
        cohorts=cohorts,
        compare=compare,
        numeric=numeric,
    )
    data, named = testable(data), _by_name(methods)
    check_amounts(factor, data.table.shape)
    if isinstance(model, str) and all(isinstance(method, str) for method in named.values()):
        data = data.by_label()  # nothing refers to a column by position
    return cross_validate(
        data,
        _estimator(model, data),
        named,
        folds=folds,
        repeats=repeats,
        factor=factor,
        seed=seed,
        n_jobs=n_jobs,
    )


def cross_validate(
    data: Labelled,
    model: Any,
    methods: Mapping[str, Method],
    *,
    folds: int,
    repeats: int,
    factor: int = 0,
    seed: int,
    n_jobs: int,
) -> Evaluation:
    """`evaluate`, for samples that are `testable` and a model that suits them."""
    if n_jobs == 0:
        raise InputError("The number of jobs must be positive, or -1 for one per core.")
    augmenters = {BASELINE: None} | {k: as_augmenter(m, data.parts) for k, m in methods.items()}
    planned, notes = plan_folds(data, folds, repeats, generator(seed))
    wrapper = AugmentedClassifier if data.classes else AugmentedRegressor
    tasks = [(name, fold) for name in augmenters for fold in planned]
    predictions = Parallel(n_jobs)(
        delayed(held_out)(
            wrapper(model, augmenters[name], factor=factor, random_state=fold.seed), data, fold
        )
        for name, fold in tasks
    )

    rows, pooled = [], {name: list[tuple[Array, Array]]() for name in augmenters}
    for (name, fold), predicted in zip(tasks, predictions, strict=True):
        y = data.y[fold.test]
        where = {"method": name, "repeat": fold.repeat, "fold": fold.name, "n": len(y)}
        rows.append(where | metrics.fold_scores(y, predicted, data.y[fold.train].mean()))
        pooled[name].append((y, predicted))
    by_fold = pd.DataFrame(rows)
    skill = by_fold.columns[-2]
    if unscored := int(by_fold[skill][: len(planned)].isna().sum()):
        why = f"hold one value of the outcome, and have no {metrics.NAMES[skill]}"
        notes.append(f"{unscored} of the {len(planned)} folds {why}.")
        if unscored > len(planned) - 2:
            raise InputError(f"{notes[-1]} The groups or cohorts leave too few to measure one.")
    curves = pd.concat([score_tables.curves(name, held, data) for name, held in pooled.items()])
    scores = score_tables.scores(by_fold, curves)
    if scores[f"{skill}_low"].max() <= metrics.CHANCE[skill]:
        notes.append("These folds do not show that the model is better than chance.")
    return Evaluation(
        scores=scores,
        differences=pd.DataFrame(
            score_tables.differences(by_fold),
            columns=["method", "metric", "difference", "ci_low", "ci_high", "p_value"],
        ),
        reliability=curves.reset_index(drop=True),
        folds=by_fold,
        outcome_name=data.outcome_name,
        classes={name: int((data.y == k).sum()) for k, name in enumerate(data.classes or [])},
        n_groups=None if data.groups is None else len(set(data.groups)),
        left_out=data.left_out,
        notes=remarks(data) + notes,
    )


def _by_name(methods: str | Sequence[Method] | Mapping[str, Method]) -> dict[str, Method]:
    if isinstance(methods, Mapping):
        if BASELINE in methods:
            raise InputError(f"The name {BASELINE!r} is kept for the run without augmentation.")
        return dict(methods)
    listed: Any = methods if isinstance(methods, list | tuple) else [methods]
    return {str(method): method for method in listed if method != BASELINE}


def _estimator(model: Any, data: Labelled) -> Any:
    named = _CLASSIFIERS if data.classes else _REGRESSORS
    if isinstance(model, str):
        if model not in _CLASSIFIERS:
            raise unknown("model", model, named)
        model = named.get(model, _CLASSIFIERS[model])
    if is_classifier(model) and not data.classes:
        raise InputError(
            f"The outcome {data.outcome_name!r} is a quantity, and {type(model).__name__} needs "
            "classes. If its numbers are codes, say so with --classes (numeric=False in Python)."
        )
    if data.classes and not hasattr(model, "predict_proba"):
        raise InputError(f"Calibration needs probabilities, and {type(model).__name__} gives none.")
    return model
