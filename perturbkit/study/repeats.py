"""Signs that samples which are taken as independent are not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from perturbkit.errors import InputError, listing
from perturbkit.simplex import Array
from perturbkit.study.coding import has_level, read_outcome
from perturbkit.study.depth import shares_of
from perturbkit.study.design import sums_by
from perturbkit.study.samples import Samples, align
from perturbkit.study.variables import missing

_LEAST_COPIES = 0.05  # of the samples; fewer leave the errors nearly as they are
_FEWEST_LEVELS, _LARGEST_MEAN_SIZE = 8, 50
_MOST_PARTS, _MOST_OUTCOMES = 200, 5
# In standard errors. Both must be passed by one column, among however many the metadata has.
_COMPOSITION_Z, _OUTCOME_Z = 4.5, 3.0
_NEIGHBOUR_MARGIN = 1.25  # along a smooth trend, neighbouring levels are a little less alike
_LEAST_INFLATION = 0.1  # of the variance of an estimate


def refuse_copies(samples: Samples) -> None:
    """Refuse samples that repeat another's amounts and outcomes, beyond what chance would do.

    The chance that a row recurs is taken as the product of its cells' frequencies among the
    distinct rows. Its rarest cell is left out, as the others may fix it through the total.
    """
    variables = samples.variables
    outcomes = variables.get("outcome", variables.get("time"))
    if outcomes is None or variables.keys() & {"group", "person"} or samples.table.as_is:
        return
    n, d = len(samples.rows), len(samples.table.parts)
    # Rows that differ have different sums under these weights, so most tables end here.
    keys = pd.Series((samples.table.values @ np.sqrt(np.arange(d) + np.pi))[samples.rows])
    if keys.duplicated().mean() < _LEAST_COPIES:
        return
    values = samples.values
    is_copy = pd.concat([keys, outcomes.reset_index(drop=True)], axis=1).duplicated().to_numpy()
    distinct = values[np.flatnonzero(~keys.duplicated())]
    frequencies = Counter(zip(distinct.indices.tolist(), distinct.data.tolist(), strict=True))
    unlikely = []
    for row in np.flatnonzero(is_copy):
        stored = slice(*values.indptr[row : row + 2])
        cells = zip(values.indices[stored].tolist(), values.data[stored].tolist(), strict=True)
        # A value that no other row has is rarer than one in n, by an unknown factor.
        chances = sorted((frequencies[cell] - 0.99) / distinct.shape[0] for cell in cells)
        if np.prod(chances[1:]) * n < 0.01:
            unlikely.append(outcomes.index[row])
    if len(unlikely) >= max(2, _LEAST_COPIES * n):
        raise InputError(
            f"{len(unlikely):,} samples ({listing(unlikely, 3)}) repeat the amounts and the "
            f"{samples.called} of another sample exactly, and would count as new evidence. "
            "Remove the copies, or name what they share with --group (groups= in Python). If they "
            "are independent, give --as-is (in Python, table.attrs['as_is'] = True)."
        )


def repeat_marker(
    table: Any, outcome: Any, metadata: pd.DataFrame, compare: Sequence[object] | None = None
) -> str | None:
    """The column of the metadata that most plainly marks repeated samples, if one does.

    The commands stop on such a column. In Python, pass it to the analysis as `groups`.
    """
    outcome_names = getattr(outcome, "columns", [getattr(outcome, "name", None)])
    metadata = pd.DataFrame(metadata).drop(columns=list(outcome_names), errors="ignore")
    if not any(_FEWEST_LEVELS <= count < len(metadata) for count in metadata.nunique()):
        return None
    samples = align(table, outcome, covariates=metadata, signed=True)
    if samples.values.data.min() < 0:
        return None
    columns = samples.columns("outcome")[:_MOST_OUTCOMES] or samples.columns("time")
    outcomes = [y for column in columns for y in _as_rows(column, compare)][:_MOST_OUTCOMES]
    candidates = {str(column.name): column for column in samples.columns("covariate")}
    return strongest_marker(samples.values, np.array(outcomes), candidates) if outcomes else None


def _as_rows(column: pd.Series, compare: Sequence[object] | None) -> list[Array]:
    """An outcome as numbers. If it cannot be read, the analysis will say why."""
    try:
        pair = compare if compare and has_level(column, compare[0]) else None
        return [outcome.values for outcome in read_outcome(column, None, pair, [])]
    except InputError:
        return []


def strongest_marker(
    values: sparse.csr_array, outcomes: Array, columns: Mapping[str, pd.Series]
) -> str | None:
    """The column with the most evidence of marking repeats, if any has enough.

    Such a column has many small levels, within which both the compositions and an outcome are
    far more alike than chance. With m samples in a level and these two correlations, ignoring it
    understates a variance by the factor 1 + (m − 1) ρ_x ρ_y.

    `outcomes` is (k, n), with NaN for gaps.
    """
    used = ~np.isnan(outcomes).all(axis=0)
    values, outcomes = values[np.flatnonzero(used)], outcomes[:, used]
    levels = {name: _levels(column[used]) for name, column in columns.items()}
    candidates = {name: codes for name, codes in levels.items() if codes is not None}
    if not candidates:
        return None
    y = _standardised(outcomes)
    # What the outcome explains is no sign of repeats: levels alike in it would be alike in this.
    x = _standardised(_common_shares(values))
    basis = np.linalg.qr(y.T)[0]
    x = _standardised(x - x @ basis @ basis.T, ranked=False)
    evidence = {}
    for name, codes in candidates.items():
        known = codes >= 0
        sizes = np.bincount(codes[known])
        rho_x, z_x = _likeness(x[:, known], codes[known], against_neighbours=True)
        rho_y, z_y = max(_likeness(row[None, known], codes[known]) for row in y)
        inflation = sizes @ (sizes - 1) / len(codes) * rho_x * rho_y
        if z_x > _COMPOSITION_Z and z_y > _OUTCOME_Z and inflation > _LEAST_INFLATION:
            evidence[name] = z_x
    return max(evidence, key=evidence.__getitem__, default=None)


def _levels(column: pd.Series) -> Array | None:
    """Codes in the order of the values, −1 for a gap, if there are many small levels."""
    if not _FEWEST_LEVELS <= column.nunique() < len(column):
        return None
    ordered = column if column.dtype.kind in "iufM" else column.astype(str)
    codes = pd.factorize(ordered.where(~missing(column)), sort=True)[0]
    sizes = np.bincount(codes[codes >= 0], minlength=1)
    is_small = sizes @ sizes <= _LARGEST_MEAN_SIZE * sizes.sum()
    return codes if is_small and np.count_nonzero(sizes > 1) >= _FEWEST_LEVELS else None


def _common_shares(values: sparse.csr_array) -> Array:
    """The shares of the most prevalent parts, (parts, n)."""
    prevalence = np.bincount(values.indices, minlength=values.shape[1])
    common = np.argsort(-prevalence, kind="stable")[:_MOST_PARTS]
    common = common[prevalence[common] >= values.shape[0] / 20]
    return shares_of(values)[:, common].toarray().T


def _standardised(rows: Array, ranked: bool = True) -> Array:
    """Each row with mean 0 and variance 1, and 0 for a gap. Ranks keep outliers from deciding."""
    frame = pd.DataFrame(rows.T).rank() if ranked else pd.DataFrame(rows.T)
    return ((frame - frame.mean()) / frame.std(ddof=0)).fillna(0).to_numpy().T


def _likeness(x: Array, codes: Array, against_neighbours: bool = False) -> tuple[float, float]:
    """The mean product of two samples of one level, and that in standard errors under chance.

    Samples of one age are alike because age matters, but then so are those a year apart.
    `against_neighbours` takes off the mean product between each level and the next.
    """
    x = x - x.mean(axis=1, keepdims=True)
    sums, sizes = sums_by(codes, x), np.bincount(codes)
    n_pairs = sizes @ (sizes - 1) / 2
    likeness, variance = ((sums**2).sum() - (x**2).sum()) / (2 * n_pairs), 1 / n_pairs
    if against_neighbours:
        n_neighbours = sizes[1:] @ sizes[:-1]
        likeness -= _NEIGHBOUR_MARGIN * max(0, (sums[:, 1:] * sums[:, :-1]).sum() / n_neighbours)
        variance += 1 / n_neighbours
    one_pair = np.linalg.norm(x @ x.T) / len(codes)  # the spread of a product under chance
    if not one_pair:
        return 0.0, 0.0
    return likeness / (x**2).mean(axis=1).sum(), likeness / (one_pair * np.sqrt(variance))
