"""What a fitted model has learnt: how its prediction changes under a perturbation."""

import warnings
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from perturbkit import defaults
from perturbkit.api.analysis import screen_request
from perturbkit.api.jobs import check_jobs
from perturbkit.api.model import Model
from perturbkit.api.steps import step_of
from perturbkit.errors import InputError
from perturbkit.estimation.problem import Job
from perturbkit.learn.base import AssumptionWarning, labelled_frame, warn
from perturbkit.learn.metrics import shown_columns
from perturbkit.learn.synthesis import generator
from perturbkit.simplex import Array, closure
from perturbkit.study import Samples, align


@attrs.frozen(eq=False)
class _Subject:
    """A model of any kind, beside the samples that it is explained on."""

    samples: Samples
    #: From amounts, and the places among `samples` that they came from, to a column per target.
    predict: Callable[[Array, Array], Array]
    #: The classes, or one None for a quantity.
    targets: list[Any]
    #: How much each column of the table is likely to matter.
    promise: Array


def explain(
    model: Any,
    table: Any,
    effects: Any = None,
    *,
    parts: Any = None,
    sets: Any = None,
    covariates: Any = None,
    top: int | None = defaults.EXPLAINED_PARTS,
    most_samples: int = 1000,
    seed: int = defaults.SEED,
) -> pd.DataFrame:
    """The mean change in a model's prediction when each sample takes one step of an effect.

    Every changed sample is a composition. The result describes the model, not the world: for the
    effect on the outcome, with an interval, use `screen`.

    Args:
        model: A `Model`, or any fitted scikit-learn classifier or regressor.
        table: The samples to average over, in the form that the model takes.
        effects: As in `screen`: by default, doubling each part and removing it.
        parts: The parts to change. By default the `top` ones.
        sets: Sets of parts, or a taxonomic rank, as in `screen`.
        covariates: Those that the model was trained with. They are held fixed.
        top: How many parts to take: a `Model`'s most important ones, or else the most abundant.
            None takes all.
        most_samples: A larger table is thinned at random to this many samples.
        seed: Chooses them.

    Returns:
        A row for each `effect`, `part` and `class`, the largest change first within each effect.
        `change` is the mean over the `n_moving` of `n` samples that the `step` changes, in
        probability or in the outcome's units, and `change_overall` is the mean over all `n`.
        In `mean_absolute`, which is also over all `n`, rises and falls do not cancel.
    """
    if most_samples < 1 or (top is not None and top < 1):
        raise InputError("`top` and `most_samples` must be 1 or more.")
    subject = (_trained if isinstance(model, Model) else _estimator)(model, table, covariates)
    samples = subject.samples
    if parts is None and sets is None:
        parts = samples.table.parts[np.argsort(-subject.promise, kind="stable")[:top]]
    resolved, make_jobs = screen_request(table, effects, parts, sets)
    jobs = make_jobs(samples.table, resolved)
    check_jobs(samples.table, samples.rows, jobs)
    places = np.sort(generator(seed).permutation(len(samples.rows))[:most_samples])
    amounts = samples.values[places].toarray()
    z, totals, before = closure(amounts), amounts.sum(axis=1), subject.predict(amounts, places)
    names = dict(zip(samples.table.parts, samples.table.names, strict=True))

    def rows_of(job: Job) -> list[dict[str, Any]]:
        effect, name = job.effect.among(samples.rows[places]), names.get(job.label, str(job.label))
        step = step_of(job.effect, {"effect": job.name, "name": name})
        moving = np.flatnonzero(effect.moving(effect.domain.project(z)))
        changes = np.empty((0, len(subject.targets)))
        if len(moving):
            moved = effect.among(moving).psi(effect.domain.project(z[moving]), step.size or 1)
            if not (np.isfinite(moved).all() and np.allclose(moved.sum(axis=1), 1)):
                raise InputError(f"{job.name} does not give shares, which the model needs.")
            after = subject.predict(np.maximum(moved, 0) * totals[moving, None], places[moving])
            changes = after - before[moving]
        about = {
            "effect": job.name,
            "part": job.label,
            "name": name,
            "step": step.naming(name).phrase,
        }
        return [
            about
            | {
                "class": subject.targets[k],
                "change": changes[:, k].mean() if len(moving) else np.nan,
                "change_overall": changes[:, k].sum() / len(z),
                "mean_absolute": np.abs(changes[:, k]).sum() / len(z),
                "n_moving": len(moving),
                "n": len(z),
            }
            for k in shown_columns(len(subject.targets))
        ]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AssumptionWarning)  # the first prediction gave them
        frame = pd.DataFrame([row for job in jobs for row in rows_of(job)])
    order = np.lexsort([-frame["mean_absolute"], pd.factorize(frame["effect"])[0]])
    frame = frame.iloc[order].reset_index(drop=True)
    return frame.drop(columns="class") if subject.targets == [None] else frame


def _trained(model: Model, table: Any, covariates: Any) -> _Subject:
    new = model.read(table, covariates=covariates)
    warn(new.notes)

    def predict(amounts: Array, places: Array) -> Array:
        return model.ensemble.predict(new.match.arrange(amounts), new.covariates[places])

    promise = np.where(new.match.positions < 0, -1, model.parts.importance[new.match.positions])
    return _Subject(new.samples, predict, [*model.classes] or [None], promise)


def _estimator(model: Any, table: Any, covariates: Any) -> _Subject:
    method = "predict_proba" if hasattr(model, "predict") and is_classifier(model) else "predict"
    if not hasattr(model, method):
        raise InputError(f"{type(model).__name__} has no `{method}`, so it cannot be explained.")
    check_is_fitted(model)
    samples = align(table, covariates=covariates)
    given = samples.table

    def predict(amounts: Array, places: Array) -> Array:
        x: Any = amounts
        if isinstance(table, pd.DataFrame):
            x = labelled_frame(amounts, given.parts, given.lineages).set_axis(samples.ids[places])
        extra = (
            {}
            if covariates is None
            else {"covariates": samples.variables["covariate"].iloc[places]}
        )
        return np.reshape(getattr(model, method)(x, **extra), (len(amounts), -1))

    targets = model.classes_.tolist() if method == "predict_proba" else [None]
    return _Subject(samples, predict, targets, closure(samples.values.toarray()).mean(axis=0))
