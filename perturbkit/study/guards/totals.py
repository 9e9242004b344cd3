"""Rows and columns that add up others, and so are neither samples nor parts."""

from itertools import compress

import numpy as np

from perturbkit.errors import InputError, listing
from perturbkit.study import vocabulary as words
from perturbkit.study.amounts import Amounts
from perturbkit.study.guards.evidence import AS_IS, rounding_steps

_SLACK = 0.012  # a printed total may hold traces that have no column, and rounding
_FEWEST_ROWS = 5  # in fewer, one column can equal the sum of the others by chance
_MOST_TOTALS, _MOST_CLADES = 3, 10
_CANDIDATES = 40  # a sum is larger than its pieces, so only the largest columns are tried
_SPARE_ROWS = 8  # rows beyond the number of fitted weights, which an identity must fit too
# A piece's weight. Conversions between elements and oxides lie within the first pair. Among
# many parts, too many fit inside a column at such weights, and only plain sums are sought.
_CONVERSIONS, _PLAIN = (0.25, 4), (0.99, 1.01)


def drop_total_sample(amounts: Amounts) -> None:
    """Leave out a sample that is called a total, or is the sum of the others."""
    is_total = words.which_are(words.TOTAL, amounts.samples)
    totals = amounts.totals()
    largest = int(totals.argmax())
    if len(totals) > 3 and np.isclose(2 * totals[largest], totals.sum(), rtol=_SLACK):
        own, everyone = amounts.rows([largest])[0], amounts.values.sum(axis=0)
        is_sum = np.allclose(own, everyone - own, rtol=_SLACK)
        is_total[largest] |= is_sum and np.count_nonzero(own) >= _FEWEST_ROWS
    if is_total.any():
        names = listing(compress(amounts.samples, is_total))
        amounts.notes.append(f"{names} holds totals, and is not read as a sample.")
        amounts.keep_samples(~is_total)


def drop_labelled_totals(amounts: Amounts, *, named: bool) -> None:
    """Leave out a column called Total, whatever it holds."""
    if len(amounts.parts) >= 3:
        _drop(amounts, words.which_are(words.TOTAL, amounts.parts), named)


def drop_total_parts(amounts: Amounts, rows: np.ndarray, *, named: bool) -> np.ndarray:
    """Leave out the largest columns if each is the sum of all the rest. Gives what is kept."""
    is_total = np.zeros(rows.shape[1], dtype=bool)
    by_size, whole = np.argsort(-rows.sum(axis=0)), rows.sum(axis=1)
    # Half of a basalt is silica and most of an ore is "total iron", but their wholes are 100%.
    if not any(np.allclose(whole, closed, rtol=0.1) for closed in (1, 100)):
        for count in range(1, min(_MOST_TOTALS, rows.shape[1] - 2) + 1):
            largest = by_size[:count]
            rest = whole - rows[:, largest].sum(axis=1)
            if all(_is_total(rows[:, k], rest, amounts.parts[k]) for k in largest):
                is_total[largest] = True
                break
    _drop(amounts, is_total, named)
    return ~is_total


def _is_total(column: np.ndarray, rest: np.ndarray, label: str) -> bool:
    if words.HAS_TOTAL.search(label):
        return bool(np.mean(column >= 0.9 * rest) > 0.9)
    varies = len(np.unique(rest)) > 1 or rest[0] in (1, 100)
    agrees = np.mean(np.isclose(column, rest, rtol=_SLACK)) > 0.95
    return bool(len(column) >= _FEWEST_ROWS and agrees and varies)


def _drop(amounts: Amounts, is_total: np.ndarray, named: bool) -> None:
    if not is_total.any():
        return
    names = listing(compress(amounts.parts, is_total))
    if named:
        raise InputError(
            f"The column {names} is a total of the other parts, and would count them twice. "
            f"Leave it out of the parts, or give it to --exclude-column. {AS_IS}"
        )
    amounts.notes.append(f"{names} holds totals, and is not read as a part.")
    amounts.keep_parts(~is_total)


def refuse_near_totals(rows: np.ndarray, parts: list[str]) -> None:
    """Refuse a column that stays a little above a sum of others.

    A read count does so above all the parts, and a clade above the children that it has.
    """
    if rows.shape[0] < 2 * _FEWEST_ROWS or rows.shape[1] < 3:
        return
    by_size = np.argsort(-rows.sum(axis=0))
    suspects = [(by_size[0], by_size[1:].tolist())]
    if rows.shape[0] >= 4 * _FEWEST_ROWS:  # picking the pieces to fit takes more evidence
        largest = by_size[:_CANDIDATES]
        suspects += [(k, _packed_into(rows, k, largest)) for k in largest[:_MOST_CLADES]]
    for position, pieces in suspects:
        if len(pieces) > 1 and _follows_sum(rows[:, position], rows[:, pieces]):
            raise InputError(
                f"The column {parts[position]!r} follows the sum of "
                f"{listing((parts[k] for k in pieces), 3)} from a little above, as a read count "
                "or a higher rank does, and would count them twice. Leave out either it or them, "
                f"with --exclude-column. {AS_IS}"
            )


def _packed_into(rows: np.ndarray, position: int, largest: np.ndarray) -> list[int]:
    """The columns that fit together inside one in every sample, taken largest first."""
    room, pieces = rows[:, position] * (1 + _SLACK), []
    for other in largest[_fitting_inside(rows[:, largest], room)]:
        if other != position and (rows[:, other] <= room).all():
            room = room - rows[:, other]
            pieces.append(other)
    return pieces


def _follows_sum(column: np.ndarray, pieces: np.ndarray) -> bool:
    """A part may outweigh some others too, but its ratio to them then varies as theirs do."""
    total = pieces.sum(axis=1)
    if not (total > 0).all():
        return False
    excess, share = column / total, pieces[:, 0] / total
    if excess.min() < 1 - _SLACK or np.median(excess) > 1.5:
        return False
    return bool(np.log(excess).std() < min(np.log(total).std(), share.std() / share.mean()) / 2.5)


def refuse_total_iron(rows: np.ndarray, parts: list[str]) -> None:
    """Total iron holds each oxide, though a measured FeO need not show that in the numbers."""
    totals = [k for k, part in enumerate(parts) if words.TOTAL_IRON.fullmatch(part)]
    if not totals:
        return
    oxides = [k for k, part in enumerate(parts) if words.IRON_OXIDE.fullmatch(part)]
    # A compilation may give each sample either the total or the oxides.
    if rows[:, oxides + totals[1:]][rows[:, totals[0]] > 0].any():
        others = listing(parts[k] for k in oxides + totals[1:])
        raise InputError(
            f"The part {parts[totals[0]]!r} is total iron, which already holds {others}. Leave out "
            f"either it or them, with --exclude-column. {AS_IS}"
        )


def refuse_subtotals(rows: np.ndarray, parts: list[str]) -> None:
    """Refuse a column that is a weighted sum of others, up to rounding: FeO + 0.9 Fe2O3."""
    room = len(rows) - _SPARE_ROWS
    if room < 4 or len(parts) < 3:
        return
    # One of each size: a clade with one child repeats it, which would crowd out the other pieces.
    sizes, distinct = np.unique(rows.sum(axis=0), return_index=True)
    by_size = distinct[sizes > 0][::-1]
    ordered = np.asfortranarray(rows[:, by_size])
    least, most = _CONVERSIONS if len(parts) <= _CANDIDATES else _PLAIN
    steps = rounding_steps(ordered[:, :_CANDIDATES])
    for position, step in enumerate(steps):
        column = ordered[:, position]
        pool = _fitting_inside(ordered, (column + step) / least)
        pool = pool[pool != position][:room]
        if (ordered[:, pool].sum(axis=1) < least * (column - step * len(pool))).any():
            continue
        weights = _identity(column, step, ordered[:, pool])
        pieces = {parts[by_size[k]]: w for k, w in zip(pool, weights, strict=True) if w}
        if not all(least <= weight <= most for weight in pieces.values()):
            continue
        label = parts[by_size[position]]
        if len(pieces) > 1:  # two parts may be proportional by nature
            terms = (p if round(w, 2) == 1 else f"{w:.2g} × {p}" for p, w in pieces.items())
            raise InputError(
                f"The part {label!r} is the sum of {listing(terms)} in every sample, and would "
                "count them twice. Leave out either it or them, with --exclude-column. If the "
                f"table stacks taxonomic ranks, give it one rank or whole lineages. {AS_IS}"
            )


def _fitting_inside(columns: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """The columns that stay under a ceiling. Its lowest rows rule out most of them cheaply."""
    lowest = np.argsort(ceiling)[:10]
    near = np.flatnonzero((columns[lowest] <= ceiling[lowest, None]).all(axis=0))
    return near[(columns[:, near] <= ceiling[:, None]).all(axis=0)]


def _identity(column: np.ndarray, step: float, pool: np.ndarray) -> np.ndarray:
    """The weights with which the pool adds up to the column; zeros if it does not.

    Rounding to steps u leaves errors with the variance (u² + Σ w² u²) / 12. The fit must be
    that close, and the column and each piece that is reported must vary far more.
    """
    nothing = np.zeros(pool.shape[1])
    if not pool.size or len(np.unique(column)) < _SPARE_ROWS:
        return nothing
    from scipy.optimize import nnls  # slow to load, and most tables never come this far

    weights, miss = nnls(pool, column, maxiter=100 * pool.shape[1])
    rounding = np.sqrt((step**2 + np.sum((weights * rounding_steps(pool)) ** 2)) / 12)
    free_rows = np.count_nonzero(column > 15 * rounding) - np.count_nonzero(weights)
    if free_rows < _SPARE_ROWS or miss > 1.5 * rounding * np.sqrt(free_rows):
        return nothing
    shows = weights * pool.std(axis=0) > 8 * rounding
    return weights * shows if column.std() > 15 * rounding else nothing
