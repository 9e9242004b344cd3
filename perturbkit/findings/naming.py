"""Sets and verdicts in plain words."""

from collections.abc import Sequence

from perturbkit.findings.verdicts import MOST_NAMED, Code, Verdict
from perturbkit.study.lineage import PHYLUM, Clades, is_named

_WORDS = {
    Code.DRIVES: "drives the outcome",
    Code.OPPOSITE: "drives the outcome, with the opposite sign to its difference",
    Code.IN_SET: "is one of a set that drives the outcome: {sets}",
    Code.UNCONFIRMED: "may drive the outcome: its effect stands out, but it is no confirmed driver",
    Code.ACCOUNTED_FOR: "differs, but others account for that: {sets}",
    Code.DIFFERS: "differs, but no effect of its own can be shown{company}",
    Code.NO_EVIDENCE: "no evidence",
    Code.TOO_RARE: "too rare to tell",
}


def set_name(parts: Sequence[int], names: Sequence[str], clades: Clades) -> str:
    """A set by its members if they are few, or else by its clade or its likeliest member.

    >>> clades = {("Bacteria",): [0, 1, 2, 3], ("Bacteria", "", "Firmicutes"): [0, 1, 2]}
    >>> [set_name(parts, "abcde", clades) for parts in ([1, 3], [2, 0, 1], [3, 0, 1, 2])]
    ['b or d', 'Firmicutes (3 parts)', 'd or 3 parts that move with it']
    """
    # Everything is in some kingdom, so that is no name for a set.
    holding = [
        path
        for path, members in clades.items()
        if len(path) > PHYLUM
        and parts[0] in members
        and is_named(path[-1])
        and {*parts} <= {*members}
    ]
    clade = max(holding, key=len, default=None)
    whole = clade is not None and len(clades[clade]) == len(parts) > 1
    if len(parts) <= MOST_NAMED and not whole:
        return " or ".join(names[part] for part in parts)
    if clade is None:
        return f"{names[parts[0]]} or {len(parts) - 1} parts that move with it"
    size = f"{len(parts)} parts" if whole else f"{len(parts)} of its {len(clades[clade])} parts"
    return f"{clade[-1].replace('_', ' ')} ({size})"


def in_words(verdict: Verdict, names: Sequence[str], set_names: Sequence[str]) -> str:
    """What is said of a part, without its name."""
    company = ", ".join(names[part] for part in verdict.company)
    return _WORDS[verdict.code].format(
        sets="; ".join(set_names[k] for k in verdict.sets),
        company=company and f"; it moves with {company}",
    )
