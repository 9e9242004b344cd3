"""From an outcome to tested sets, and from tested sets to the ones that are reported."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from perturbkit.execution import workers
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
#: With fewer samples the arrays are so short that threads only wait for one another.
SAMPLES_FOR_THREADS = 2000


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
    proposed = _passing(community, functools.partial(_lead_set, search, model), sorted(model.parts))
    passed = [driver.found.parts for driver in select([proposed])[0]]
    sure = model._replace(parts=frozenset(parts[0] for parts in passed))
    test_family = functools.partial(_family_set, families, y, sure, model)
    return proposed + _passing(community, test_family, _promising(families, passed, y))


def _passing(
    community: Community, test: Callable[[int], Candidate | None], tried: list[int]
) -> list[Candidate]:
    each = workers.parallel_map if community.n_samples >= SAMPLES_FOR_THREADS else map
    return [found for found in each(test, tried) if found is not None]


def _lead_set(search: Search, model: Model, lead: int) -> Candidate | None:
    """A lead with its rivals, if it passes the strict test."""
    community, y, parts = search.community, search.y, search.credible_set(model, lead)
    # If anything matters, so does a set that leaves no ratio outside it: that is no finding.
    n_outside = np.count_nonzero(community.prior) - len(parts)
    if len(parts) == community.n_parts or (len(parts) > 1 and n_outside < 2):
        return None
    confirmation = Confirmation(community, y, parts, parts[0], model)
    (p, direction), weight = confirmation.strict_test(), community.prior[parts[0]]
    is_visible = direction * community.scores(parts[:1], y)[0] >= VISIBLE
    level = STRICT_LEVEL if is_visible else min(STRICT_LEVEL, FALSE_SETS / 2 * weight)
    if p <= level:
        p, direction = confirmation.test()
        if len(parts) <= MOST_HELPED or p <= FALSE_SETS * weight:
            return Candidate(tuple(parts), direction, p, weight)
    return None


def _promising(families: Families, passed: list[tuple[int, ...]], y: Array) -> list[int]:
    """The families whose summed levels stand out most, and that hold no part of a set found."""
    taken = set().union(*passed)
    by_chance = 2 * special.ndtr(-np.abs(families.scores(y))) / families.prior
    promising = [
        k
        for k in np.argsort(by_chance, kind="stable")
        if by_chance[k] <= FALSE_SETS and taken.isdisjoint(families.members[k])
    ]
    return promising[:MOST_FAMILIES]


def _family_set(
    families: Families, y: Array, sure: Model, model: Model, k: int
) -> Candidate | None:
    """A family, if it passes without help from the other finds: families overlap at every size.

    The test holds fixed the `sure` leads. The strict test holds the doubtful ones fixed too.
    """
    community, parts = families.community, list(families.members[k])
    p, direction = Confirmation(community, y, parts, None, sure).test()
    if p > FALSE_SETS * families.prior[k]:
        return None
    if Confirmation(community, y, parts, None, model).strict_test().p_value <= STRICT_LEVEL:
        order = np.argsort(-direction * community.scores(parts, y), kind="stable")
        return Candidate(tuple(parts[j] for j in order), direction, p, families.prior[k])
    return None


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
