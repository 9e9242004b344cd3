"""A model that is trained once, saved, and applied to other cohorts."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import attrs
import numpy as np
import pandas as pd

from perturbkit import defaults
from perturbkit.api import model_file
from perturbkit.errors import InputError, listing
from perturbkit.io import run_record
from perturbkit.learn import CompositionClassifier, CompositionRegressor
from perturbkit.learn.covariates import Covariate, encode
from perturbkit.learn.ensemble import Ensemble
from perturbkit.learn.evaluation import cross_validate
from perturbkit.learn.familiar import FALSE_ALARMS, Familiar
from perturbkit.learn.labelled import label, remarks
from perturbkit.learn.labels import class_codes
from perturbkit.learn.metrics import NAMES, fold_scores
from perturbkit.learn.parts import LEAST_MATCH, KnownParts, Match
from perturbkit.learn.synthesis import generator
from perturbkit.learn.validation import fit_rows, testable
from perturbkit.simplex import Array, closure
from perturbkit.study import Samples, align
from perturbkit.study.variables import as_numbers, missing

__all__ = ["Model", "Prediction", "load_model", "train"]

#: Below both sizes, starting processes takes longer than fitting the folds in turn. The ridge's
#: time follows the cells, and the forest's the samples.
_CELLS_FOR_PROCESSES, _SAMPLES_FOR_PROCESSES = 1_000_000, 2000


@attrs.frozen(eq=False)
class Prediction:
    """What a model says of a new table.

    Attributes:
        known_share: The share of the average sample that is in parts that the model knows.
        missing_parts: The labels of the model's parts that the table lacks.
        important_missing: The names of those among its twenty most important parts.
        notes: What did not match, who was left out, and who is unlike the training samples.
    """

    _frame: pd.DataFrame
    known_share: float
    missing_parts: list[str]
    important_missing: list[str]
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample, in the table's order. That of a sample left out is blank.

        The columns are `probability_` and the name of each class, if there are classes; the
        `prediction`; the sample's `known_share`; its `distance` from the nearest training sample;
        and whether it is `unlike_training`.
        """
        return self._frame.copy()


@attrs.frozen(eq=False)
class NewSamples:
    """New samples, as a model reads them."""

    samples: Samples
    match: Match
    covariates: Array
    notes: list[str]


@attrs.frozen(eq=False, repr=False)
class Model:
    """The default classifier or regressor, trained by `train` or read by `load_model`.

    Attributes:
        outcome_name: What it predicts.
        classes: The number of training samples in each class. It is empty for a quantity.
        n_samples: The number of training samples.
        validation: Its cross-validated `auc` and `brier`, or `r2` and `rmse`: the row of
            `learn.evaluate`'s `scores`.
        folds: The scores of each fold.
        notes: What was left out of the training data, or assumed about it.
        record: The versions, options and input files of the run.
    """

    outcome_name: str
    classes: dict[str, int]
    n_samples: int
    validation: dict[str, float]
    folds: list[dict[str, Any]]
    notes: list[str]
    record: dict[str, Any]
    parts: KnownParts
    covariates: list[Covariate]
    ensemble: Ensemble
    familiar: Familiar

    def __repr__(self) -> str:
        skill, value = next(iter(self.validation.items()))
        return (
            f"Model of {self.outcome_name!r}, trained on {self.n_samples:,} samples and "
            f"{len(self.parts.labels):,} parts; cross-validated {NAMES[skill]} {value:.3f} "
            f"({self.validation[f'{skill}_low']:.2f} to {self.validation[f'{skill}_high']:.2f})"
        )

    @property
    def importance(self) -> pd.Series:
        """Each part's share in the model, the largest first. `explain` says what a part does."""
        shares = pd.Series(self.parts.importance, self.parts.labels, name="importance")
        return shares.sort_values(ascending=False, kind="stable")

    def predict(self, table: Any, covariates: Any = None) -> Prediction:
        """Predict for new samples. Parts are matched by label or lineage, covariates by name."""
        cohort = self.read(table, covariates=covariates)
        match, samples = cohort.match, cohort.samples
        predicted, shares = self.apply(cohort), match.known_shares
        frame = pd.DataFrame({"prediction": predicted[:, 0]})
        if self.classes:
            frame = pd.DataFrame(predicted, columns=[f"probability_{c}" for c in self.classes])
            frame["prediction"] = np.array(list(self.classes))[predicted.argmax(axis=1)]
        frame = frame.mask(pd.Series(shares == 0), axis=0)
        distance = self.familiar.distances(closure(match.arrange(match.given)) * shares[:, None])
        unlike = (distance > self.familiar.limit) | (shares < LEAST_MATCH)
        frame = frame.assign(
            known_share=shares, distance=distance, unlike_training=pd.array(unlike, "boolean")
        )
        notes = cohort.notes
        if unlike.any():
            notes = [
                *notes,
                f"{unlike.sum():,} of {len(unlike):,} samples are unlike any that the model was "
                f"trained on ({FALSE_ALARMS:.0%} would be usual), so do not rely on their "
                f"predictions: {listing(samples.ids[unlike], 3)}.",
            ]
        ids = samples.table.ids
        frame = frame.set_axis(samples.rows).reindex(range(len(ids))).set_axis(ids)
        return Prediction(
            frame.rename_axis(ids.name or "sample"),
            known_share=match.known_share,
            missing_parts=np.array(self.parts.labels)[match.missing].tolist(),
            important_missing=match.important_missing(),
            notes=notes,
        )

    def score(self, table: Any, outcome: Any, covariates: Any = None) -> dict[str, float]:
        """`auc` and `brier`, or `r2` and `rmse`, on the `n` new samples whose outcome is known."""
        cohort = self.read(table, outcome, covariates)
        column = cohort.samples.columns("outcome")[0]
        y = class_codes(column, self.classes) if self.classes else as_numbers(column, "outcome")
        if y is None or not (known := y >= 0 if self.classes else ~np.isnan(y)).any():
            found = listing(column[~missing(column)].unique()) or "no values"
            raise InputError(
                f"The model predicts {listing(self.classes) or 'a quantity'}, but the outcome "
                f"{str(column.name)!r} has {found}."
            )
        scores = fold_scores(y[known], self.apply(cohort)[known], self.ensemble.centre)
        return scores | {"n": int(known.sum())}

    def save(self, path: str | PathLike[str]) -> None:
        """Write a `.skops` file that holds only numbers and text."""
        model_file.write(attrs.asdict(self, recurse=False), path)

    def read(self, table: Any, outcome: Any = None, covariates: Any = None) -> NewSamples:
        """Match a new table's samples to their variables, and its parts to the model's."""
        if isinstance(table, pd.DataFrame) and _is_transposed(table, self.parts.labels):
            table = table.T
        samples = align(table, outcome, covariates=covariates if self.covariates else None)
        given, width = samples.table, len(samples.table.parts)
        positions = pd.RangeIndex(width)
        if given.parts.equals(positions) and set(self.parts.labels) != set(map(str, positions)):
            raise InputError(
                f"The table's {width} columns have no labels, so they cannot be matched to the "
                f"model's {len(self.parts.labels)} parts. Give a DataFrame with the parts' names."
            )
        match = self.parts.match(list(given.parts), given.lineages, samples.values.toarray())
        encoded, notes = encode(
            self.covariates, samples.variables.get("covariate"), len(samples.rows)
        )
        return NewSamples(samples, match, encoded, remarks(samples) + match.notes() + notes)

    def apply(self, cohort: NewSamples) -> Array:
        """A column for each class's probability, or one column of numbers."""
        return self.ensemble.predict(cohort.match.arrange(cohort.match.given), cohort.covariates)


def _is_transposed(table: pd.DataFrame, parts: list[str]) -> bool:
    return table.index.isin(parts).any() and not table.columns.isin(parts).any()


def train(
    table: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    cohorts: Any = None,
    compare: Sequence[object] | None = None,
    numeric: bool | None = None,
    folds: int = defaults.FOLDS,
    repeats: int = defaults.REPEATS,
    seed: int = defaults.SEED,
    n_jobs: int | None = None,
) -> Model:
    """Cross-validate the default classifier or regressor, and then train it on all samples.

    Args:
        table: Counts, shares or percentages, with samples in rows.
        outcome: Classes or numbers, matched to the table by sample ID.
        covariates: Further columns to predict from. New samples will need them too.
        groups: Subjects, or other sets of samples that no fold may split.
        cohorts: Studies or sites. The score then comes from leaving out each in turn.
        compare: Two classes to pick out of more, the reference first.
        numeric: Whether the outcome is a quantity. By default numbers are, unless they take two
            values, or at most ten whole ones.
        folds: The number of folds for the score.
        repeats: How often they are drawn again.
        seed: The same seed gives the same model.
        n_jobs: The number of processes, or -1 for one per core. By default a small table gets one.
    """
    choices: dict[str, Any] = {"compare": compare, "numeric": numeric}
    data = label(table, outcome, covariates=covariates, groups=groups, cohorts=cohorts, **choices)
    data = testable(data).by_label()
    estimator = (CompositionClassifier if data.classes else CompositionRegressor)(random_state=seed)
    if n_jobs is None:
        is_small = data.table.size < _CELLS_FOR_PROCESSES and len(data.y) < _SAMPLES_FOR_PROCESSES
        n_jobs = 1 if is_small else -1
    settings = {"folds": folds, "repeats": repeats, "seed": seed}
    tried = cross_validate(data, estimator, {}, n_jobs=n_jobs, **settings)
    fitted = fit_rows(estimator, data, np.arange(len(data.y)))
    given = {
        "outcome": data.outcome_name,
        "covariates": [covariate.name for covariate in fitted.covariates_],
        "n_groups": tried.n_groups,
        "by_cohort": cohorts is not None,
    }
    return Model(
        outcome_name=data.outcome_name,
        classes=tried.classes,
        n_samples=len(data.y),
        validation=tried.scores.drop(columns="method").to_dict("records")[0],
        folds=tried.folds.drop(columns="method").to_dict("records"),
        notes=tried.notes,
        record=run_record(given | choices | settings),
        parts=fitted.known_parts_,
        covariates=fitted.covariates_,
        ensemble=fitted.ensemble_,
        familiar=Familiar.fit(closure(data.table), data.groups, generator(seed)),
    )


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `perturbkit train` wrote. No code in the file is run."""
    with model_file.refusing_damage(path):
        model = Model(**model_file.read(path))
        # One prediction shows whether the arrays fit together.
        typical = model.parts.mean_share[None]
        model.familiar.distances(typical)
        width = sum(len(covariate.centre) for covariate in model.covariates)
        model.ensemble.predict(typical, np.zeros((1, width)))
    return model
