"""From an outcome to tested sets, and from tested sets to the ones that are reported."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.findings.community import Community
from perturbkit.findings.drivers.confirmation import Confirmation
from perturbkit.findings.drivers.families import Families
from perturbkit.findings.drivers.proposal import Search
from perturbkit.inference.intervals import q_values
from perturbkit.simplex import Array

#: The share of reported sets that may hold no driver.
FALSE_SETS = 0.05
#: A lead is held fixed in the tests of families if no more than this many like it arise by chance.
PLAUSIBLE = 0.1
MOST_FAMILIES = 12


class Candidate(NamedTuple):
    """A tested set. `weight` is its share of the error rate; `parts` has the likeliest first."""

    parts: tuple[int, ...]
    direction: int
    p_value: float
    weight: float

    @property
    def by_chance(self) -> float:
        """The number of sets with such evidence that chance would give."""
        return self.p_value / self.weight


def candidates(community: Community, families: Families, y: Array) -> list[Candidate]:
    """The sets that the search proposes, and then families for the signal that those leave."""
    search = Search(community, y)
    model = search.best()
    found, plausible = [], set()
    for lead in sorted(model.parts):
        parts = search.credible_set(model, lead)
        if len(parts) < community.n_parts:
            test = Confirmation(community, y, parts, model).of_lead(parts[0])
            weight = community.prior[parts[0]]
            found.append(Candidate(tuple(parts), test.direction, test.p_value, weight))
            if found[-1].by_chance <= PLAUSIBLE:
                plausible.add(lead)

    model = model._replace(parts=frozenset(plausible))
    taken = {part for chosen, _ in _passing(found, 1) for part in chosen.parts}
    scores = families.scores(y)
    by_chance = 2 * special.ndtr(-np.abs(scores)) / families.prior
    promising = [
        k
        for k in np.argsort(by_chance, kind="stable")
        if by_chance[k] <= FALSE_SETS and taken.isdisjoint(families.members[k])
    ]
    for k in promising[:MOST_FAMILIES]:
        members = np.array(families.members[k])
        test = Confirmation(community, y, members, model).of_all()
        own = community.levels[members] @ (y * community.projection.root_weights)
        ranked = members[np.argsort(-test.direction * own, kind="stable")].tolist()
        found.append(Candidate(tuple(ranked), test.direction, test.p_value, families.prior[k]))
    return found


def _passing(found, n_outcomes):
    return [(c, q) for _, c, q in select([found] + [[]] * (n_outcomes - 1))]


def select(by_outcome: Sequence[Sequence[Candidate]]) -> list[tuple[int, Candidate, float]]:
    """The reported sets, each with its outcome's position and its q-value.

    This is Benjamini and Hochberg's step-up rule with weights, over all the outcomes. Sets that
    overlap count once: the smallest that passes stands for them.
    """
    tested = [(k, each) for k, found in enumerate(by_outcome) for each in found]
    tested.sort(key=lambda pair: (len(pair[1].parts), pair[1].by_chance))
    count = len(tested)
    while True:
        limit = FALSE_SETS * count / len(by_outcome)
        chosen, taken = [], [set[int]() for _ in by_outcome]
        for k, each in tested:
            if each.by_chance <= limit and taken[k].isdisjoint(each.parts):
                chosen.append((k, each))
                taken[k].update(each.parts)
        if len(chosen) >= count:
            break
        count = len(chosen)
    chosen.sort(key=lambda pair: pair[1].by_chance)
    rates = [len(by_outcome) * each.by_chance / rank for rank, (_, each) in enumerate(chosen, 1)]
    q = np.minimum.accumulate(rates[::-1])[::-1]
    return [(k, each, float(value)) for (k, each), value in zip(chosen, q, strict=True)]
