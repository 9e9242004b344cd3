"""From an outcome to tested sets, and from tested sets to the ones that are reported."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.findings.community import Community
from perturbkit.findings.drivers.confirmation import Confirmation
from perturbkit.findings.drivers.families import Families
from perturbkit.findings.drivers.proposal import Model, Search
from perturbkit.simplex import Array

#: The share of reported sets that may hold no driver.
FALSE_SETS = 0.05
#: The level of the strict test. It only has to place a signal that is already beyond chance.
STRICT_LEVEL = 0.02
#: A lead whose own z statistic is below this shows only once other parts are held fixed. It rests
#: wholly on the model, so the strict test alone must put it beyond chance, at half the usual rate.
VISIBLE = 2.0
#: A larger set than this must pass without help from the other finds: it is vague, and where the
#: real driver has gone unnoticed, it is often just that driver's neighbours.
MOST_HELPED = 2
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


class Driver(NamedTuple):
    """A reported set."""

    found: Candidate
    q_value: float


def candidates(community: Community, families: Families, y: Array) -> list[Candidate]:
    """The sets that the search proposes, and then families for the signal that those leave."""
    search = Search(community, y)
    model = search.best()
    proposed = list(_proposed(search, model, y))
    passed = [driver.found.parts for driver in select([proposed])[0]]
    return proposed + list(_promising_families(families, model, passed, y))


def _proposed(search: Search, model: Model, y: Array) -> Iterator[Candidate]:
    community = search.community
    for lead in sorted(model.parts):
        parts = search.credible_set(model, lead)
        if len(parts) == community.n_parts:
            continue
        confirmation = Confirmation(community, y, parts, parts[0], model)
        (p, direction), weight = confirmation.strict_test(), community.prior[parts[0]]
        is_visible = direction * community.scores(parts[:1], y)[0] >= VISIBLE
        if p <= (STRICT_LEVEL if is_visible else min(STRICT_LEVEL, FALSE_SETS / 2 * weight)):
            p, direction = confirmation.test()
            if len(parts) <= MOST_HELPED or p <= FALSE_SETS * weight:
                yield Candidate(tuple(parts), direction, p, weight)


def _promising_families(
    families: Families, model: Model, passed: list[tuple[int, ...]], y: Array
) -> Iterator[Candidate]:
    """Families that pass without help from the other finds, since they overlap at every size.

    The test holds fixed the leads that passed. The strict test holds the doubtful ones fixed too.
    """
    community, taken = families.community, set().union(*passed)
    by_chance = 2 * special.ndtr(-np.abs(families.scores(y))) / families.prior
    promising = [
        k
        for k in np.argsort(by_chance, kind="stable")
        if by_chance[k] <= FALSE_SETS and taken.isdisjoint(families.members[k])
    ]
    sure = model._replace(parts=frozenset(parts[0] for parts in passed))
    for k in promising[:MOST_FAMILIES]:
        parts = list(families.members[k])
        p, direction = Confirmation(community, y, parts, None, sure).test()
        if p > FALSE_SETS * families.prior[k]:
            continue
        if Confirmation(community, y, parts, None, model).strict_test().p_value <= STRICT_LEVEL:
            own = community.scores(parts, y)
            ranked = tuple(parts[j] for j in np.argsort(-direction * own, kind="stable"))
            yield Candidate(ranked, direction, p, families.prior[k])


def select(by_outcome: Sequence[Sequence[Candidate]]) -> list[list[Driver]]:
    """Each outcome's reported sets, the strongest first.

    This is Benjamini and Hochberg's step-up rule with weights, over all the outcomes. Sets that
    overlap count once: the smallest that passes stands for them.
    """
    tested = [(k, found) for k, own in enumerate(by_outcome) for found in own]
    tested.sort(key=lambda pair: (len(pair[1].parts), pair[1].by_chance))
    count = len(tested)
    while len(chosen := _disjoint(tested, FALSE_SETS * count / len(by_outcome))) < count:
        count = len(chosen)
    chosen.sort(key=lambda pair: pair[1].by_chance, reverse=True)
    drivers: list[list[Driver]] = [[] for _ in by_outcome]
    q = 1.0
    for rank, (k, found) in zip(range(len(chosen), 0, -1), chosen, strict=True):
        q = min(q, len(by_outcome) * found.by_chance / rank)
        drivers[k].insert(0, Driver(found, q))
    return drivers


def _disjoint(tested: list[tuple[int, Candidate]], limit: float) -> list[tuple[int, Candidate]]:
    chosen, taken = [], set[tuple[int, int]]()
    for k, found in tested:
        own = {(k, part) for part in found.parts}
        if found.by_chance <= limit and taken.isdisjoint(own):
            chosen.append((k, found))
            taken |= own
    return chosen
