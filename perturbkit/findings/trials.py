"""The three questions, asked of a real table with outcomes whose truth is known."""

import numbers
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perturbkit.errors import InputError
from perturbkit.estimation import simulation
from perturbkit.estimation.simulation import Recipe
from perturbkit.findings.questions import SIGNIFICANT, Setting
from perturbkit.simplex import Array
from perturbkit.study import Design, Outcome

#: Parts in this share of the samples count as common. This share of those differ between arms.
COMMON, CHANGED = 0.25, 0.1
#: The overall test is quick and errs rarely, so each draw tries it this many times.
OVERALL_TRIALS = 4
#: Sizes of study that power can be given for.
FEWEST_SAMPLES, MOST_SAMPLES = 20, 20_000


class Trial(NamedTuple):
    """The share of one trial's finds that are false, and of its true effects that are found."""

    question: str
    errors: float
    power: float = np.nan


class Trials:
    """Simulated studies on one table. See `calibrate` for `fold_change` and `slope`."""

    def __init__(
        self, setting: Setting, family: type[Outcome], fold_change: float, slope: float
    ) -> None:
        self.setting, self.family = setting, family
        self.fold_change, self.slope = fold_change, slope
        self.problem, self.values = setting.problem, setting.problem.values
        self.generator = np.random.default_rng(self.problem.seed)
        order = self.problem.part_order
        prevalence = np.bincount(self.values.indices, minlength=len(order))[order]
        self.common = order[prevalence >= min(COMMON * self.problem.n_samples, prevalence.max())]

    def check_sizes(self, samples: Sequence[int]) -> None:
        for size in samples:
            if not isinstance(size, numbers.Integral) or not FEWEST_SAMPLES <= size <= MOST_SAMPLES:
                raise InputError(
                    f"Power can be given for {FEWEST_SAMPLES} to {MOST_SAMPLES:,} samples, "
                    f"not {size!r}."
                )

    def errors(self, recipe: Recipe) -> list[Trial]:
        """One draw for each question, on the samples as they are."""
        problem, generator, trials = self.problem, self.generator, []
        for _ in range(OVERALL_TRIALS):
            outcome = self._outcome(recipe, simulation.background(problem.covariates, generator))
            trials.append(Trial("overall", self.setting.overall(outcome).p_value <= SIGNIFICANT))

        arms, arm, changed = self._two_arms(np.arange(problem.n_samples), problem.design)
        found = _differing(arms, arm)
        trials.append(Trial("differs", _false_share(found, changed), _found_share(found, changed)))

        anchors = simulation.choose_anchors(self.values, problem.part_order, generator)
        ratios = simulation.anchor_ratios(self.values, anchors)
        outcome = self._outcome(recipe, simulation.signal(ratios, problem.covariates, generator))
        sets = [driver.parts for driver in self.setting.drivers(outcome)]
        trials.append(Trial("drivers", _false_share(sets, anchors), _found_share(sets, anchors)))
        return trials

    def power(self, recipe: Recipe, n_samples: int) -> dict[str, float]:
        """What one study of this size finds, with its units drawn from the pilot's."""
        places, design = self._resampled(n_samples)
        arms, arm, changed = self._two_arms(places, design)

        values, driver = self.values[places], self.generator.choice(self.common)
        own = values[:, [driver]].toarray()[:, 0]
        rest = values.sum(axis=1) - own
        moving, doublings = (own > 0) & (rest > 0), np.zeros(len(places))
        doublings[moving] = np.log2(own[moving] / rest[moving])
        doublings[moving] -= doublings.sum() / max(moving.sum(), 1)
        outcome = self._outcome(recipe, self.slope * doublings, design)
        sets = [d.parts for d in self.setting.with_table(values, places, design).drivers(outcome)]
        return {
            "overall": arms.overall(arm).p_value <= SIGNIFICANT,
            "differs": _found_share(_differing(arms, arm), changed),
            "drives": _found_share(sets, np.array([driver])),
            "alone": (driver,) in sets,
        }

    def _outcome(self, recipe: Recipe, signal: Array, design: Design | None = None) -> Outcome:
        latent = recipe.latent(signal, design or self.problem.design, self.generator)
        return recipe.observe(latent).in_family(self.family)

    def _two_arms(self, places: Array, design: Design) -> tuple[Setting, Outcome, Array]:
        """Whole units go to an arm; under `within`, each person's samples go to both in turn."""
        generator = self.generator
        arm = design.spread(generator.permutation(design.n_units) % 2)
        if design.within is not None:
            shuffled = np.lexsort([generator.random(len(places)), design.within])
            arm = np.argsort(shuffled) % 2
        changed = generator.choice(self.common, max(round(CHANGED * len(self.common)), 1), False)
        changes = np.zeros(self.problem.n_parts)
        changes[changed] = np.log2(self.fold_change) * np.resize([1, -1], len(changed))
        values = simulation.scaled(self.values[places], changes, arm, generator)
        outcome = Outcome("arm", arm.astype(float), ("0", "1"))
        return self.setting.with_table(values, places, design), outcome, changed

    def _resampled(self, n_samples: int) -> tuple[Array, Design]:
        """Units in random order, as often over as needed. Each copy counts as a new unit."""
        pilot = self.problem.design
        unit = pilot.spread(np.arange(pilot.n_units))
        rounds = range(n_samples // pilot.n_samples + 1)
        orders = [self.generator.permutation(pilot.n_units)[unit] for _ in rounds]
        places = np.concatenate([np.argsort(order, kind="stable") for order in orders])[:n_samples]
        copy = np.arange(n_samples) // pilot.n_samples

        def renewed(codes: Array | None) -> Array | None:
            return None if codes is None else codes[places] + copy * pilot.n_samples

        weights = None if pilot.weights is None else pilot.weights[places]
        return places, Design(n_samples, renewed(pilot.groups), weights, renewed(pilot.within))


def _differing(setting: Setting, arm: Outcome) -> list[tuple[int, ...]]:
    found = setting.differences(arm)
    parts = [] if found is None else np.flatnonzero(found.q_value <= SIGNIFICANT).tolist()
    return [(part,) for part in parts]


def _false_share(sets: Sequence[tuple[int, ...]], real: Array) -> float:
    return sum(set(parts).isdisjoint(real) for parts in sets) / max(len(sets), 1)


def _found_share(sets: Sequence[tuple[int, ...]], real: Array) -> float:
    return float(np.isin(real, [part for parts in sets for part in parts]).mean())
