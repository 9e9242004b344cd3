"""The metadata's columns that options name."""

from typing import TYPE_CHECKING

from perturbkit.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

    from perturbkit.io import Study


def column(study: "Study", name: str | None) -> "pd.Series | None":
    return None if name is None else study.column(name)


def columns(study: "Study", specs: list[str] | None) -> "pd.DataFrame | None":
    """The columns that names, patterns, lists and ranges stand for."""
    import pandas as pd

    from perturbkit.io.columns import select

    header = [] if study.metadata is None else list(map(str, study.metadata.columns))
    names = []
    for spec in specs or []:
        if header and not set(spec).isdisjoint("*?,:"):
            names += [header[k] for k in select(header, [spec], "the metadata")]
        else:
            names.append(spec)
    found = {own.name: own for own in map(study.column, names)}
    return pd.concat(found.values(), axis=1) if found else None


def in_order(outcomes: "pd.DataFrame", order: str) -> "pd.DataFrame":
    """The outcomes, as ordered levels wherever they have those of `order`."""
    import pandas as pd

    from perturbkit.study.cells import folded, is_gap, texts_of

    written = [level.strip() for level in order.split(",")]
    levels = {folded(level): level for level in written if level}
    if len(levels) < max(len(written), 2):
        raise InputError(
            f"--order takes different levels, lowest first and with commas: {order!r}."
        )
    ordered = {}
    for name, values in outcomes.items():
        texts = texts_of(values)
        graded = [levels.get(folded(text)) for text in texts]
        strays = sorted({t for t in texts if folded(t) not in levels and not is_gap(t)})
        if not strays:
            ordered[name] = pd.Categorical(graded, written, ordered=True)
        elif len(set(graded) - {None}) > 1 or outcomes.shape[1] == 1:
            raise InputError(f"--order lacks these levels of {name!r}: {listing(strays)}.")
    if not ordered:
        raise InputError(f"No outcome has the levels of --order: {listing(written)}.")
    return outcomes.assign(**ordered)
