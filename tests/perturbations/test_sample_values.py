"""Perturbations that read a covariate, or head for a target of each sample's own."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.api.sample_values import with_sample_values
from perturbkit.simplex import closure, clr
from perturbkit.study import as_table
from perturbkit.testing import check_perturbation


class Dosed(pk.TowardPart):
    """A fixed dose multiplies the part by less in a heavier person."""

    weight: object = "kg"
    sample_fields = ("weight",)

    def speed(self, z):
        return 2 * z[:, self.part] * (1 - z[:, self.part]) / self.weight


class DosedFlow(pk.FlowPerturbation):
    weight: object = None
    sample_fields = ("weight",)
    domain = pk.OpenSimplex()

    def velocity(self, z):
        return z * (np.eye(1, z.shape[1]) - z[:, :1]) / self.weight[:, None]

    def section(self, z):
        return clr(z)[:, 0] - np.log(self.weight)


class CentredDose(Dosed):
    def speed(self, z):
        return super().speed(z) * self.weight.mean()


DONORS = closure(np.random.default_rng(0).random((7, 3)))


@pytest.mark.parametrize("effect", [Dosed(), DosedFlow(), pk.perturbation("mix", donor=DONORS)])
def test_the_laws_hold_with_a_value_for_each_sample(effect):
    check_perturbation(effect, n_parts=3, examples=2)


def test_each_sample_moves_by_its_own_value():
    z, weight = np.full((3, 2), 0.5), np.array([1.0, 2.0, 4.0])
    moved = Dosed(0, weight).psi(z, 1.0)
    assert np.log(moved[:, 0] / moved[:, 1]) == pytest.approx(1 / weight)


def test_reading_other_samples_values_breaks_a_law():
    with pytest.raises(AssertionError, match="breaks the law"):
        check_perturbation(CentredDose(), n_parts=2, examples=2)


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    ids = [f"s{k}" for k in range(300)]
    z = pd.DataFrame(rng.dirichlet([6, 6, 6], 300), ids, list("abc"))
    meta = pd.DataFrame({"kg": rng.choice([0.5, 2.0], 300), "arm": ["x", "y"] * 150}, ids)
    y = np.log(z["a"] / z["b"]) + rng.normal(0, 0.1, 300)
    return SimpleNamespace(z=z, meta=meta, y=y, table=as_table(z))


def bound(trial, effect, covariates=None):
    return with_sample_values(effect, trial.table, trial.y, covariates)


def test_values_are_matched_by_id_and_by_part(trial):
    backwards = trial.meta[::-1]
    for effect, covariates in [(Dosed(), backwards), (Dosed(weight=backwards["kg"]), None)]:
        assert bound(trial, effect, covariates).weight.tolist() == trial.meta["kg"].tolist()
    donors = trial.z.iloc[::-1][["c", "a"]]
    mix = bound(trial, pk.perturbation("mix", donor=donors))
    assert mix.donor == pytest.approx(trial.z.assign(b=0).to_numpy())


def test_a_donor_may_be_one_of_the_samples(trial):
    assert bound(trial, pk.perturbation("mix", donor="s7")).donor == pytest.approx(trial.z.iloc[7])


@pytest.mark.parametrize(
    ("weight", "message"),
    [("mass", "reads the covariate 'mass'"), ("arm", "takes numbers"), ([1, 2], "In `weight`")],
)
def test_values_that_do_not_fit_are_refused(trial, weight, message):
    with pytest.raises(pk.InputError, match=message):
        bound(trial, Dosed(weight=weight), trial.meta)


def test_an_undeclared_value_for_each_sample_is_refused(trial):
    undeclared = type("Undeclared", (Dosed,), {"sample_fields": ()})
    with pytest.raises(pk.InputError, match="sample_fields"):
        pk.estimate(trial.z, trial.y, undeclared("a", trial.meta["kg"]))


def test_the_estimate_averages_over_each_samples_own_dose(trial):
    kg = trial.meta["kg"].mask(trial.meta.index == "s3")[::-1]
    result = pk.estimate(trial.z, trial.y, Dosed("a", kg))
    row = result.to_frame().iloc[0]
    assert row["estimate"] == pytest.approx((1 / kg).mean(), abs=0.08)
    assert result.description.left_out == {"no value for the parameter 'weight'": ["s3"]}


def test_a_transplant_into_a_sparse_table_is_refused_for_the_true_reason(study):
    mix = pk.perturbation("mix", donor=study.counts.sum())
    row = pk.estimate(study.counts, study.metadata["outcome"], mix).to_frame().iloc[0]
    assert (row["status"], row["note_code"]) == ("not_identified", "on_boundary")
