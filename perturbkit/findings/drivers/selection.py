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
        if len(parts) < community.n_parts:
            confirmation = Confirmation(community, y, parts, parts[0], model)
            if confirmation.strict_test().p_value <= STRICT_LEVEL:
                p, direction = confirmation.test()
                yield Candidate(tuple(parts), direction, p, community.prior[parts[0]])


def _promising_families(
    families: Families, model: Model, passed: list[tuple[int, ...]], y: Array
) -> Iterator[Candidate]:
    """Families overlap at every size, so each must pass without help from the other finds.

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
            own = community.levels[parts] @ (y * community.projection.root_weights)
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
