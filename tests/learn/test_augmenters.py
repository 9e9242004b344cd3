import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import perturbkit as pk
from perturbkit import registry, simplex
from perturbkit.learn import RandomPerturbation, augment
from perturbkit.learn.evaluation import METHODS

shapes = st.tuples(st.integers(2, 8), st.integers(2, 7))
positive_tables = arrays(float, shapes, elements=st.floats(1e-9, 1e6))
sparse_tables = arrays(float, shapes, elements=st.just(0.0) | st.floats(1e-9, 1e6)).filter(
    lambda table: table.any(axis=1).all()
)


def generate(name, table, **parameters):
    """New samples, their proportions, and their closed parents."""
    first = np.tile(np.arange(len(table)), 20)
    second, z = np.roll(first, 1), simplex.closure(table)
    rng = np.random.default_rng(0)
    new, proportion = registry.augmenter(name, **parameters).generate(table, first, second, rng)
    return new, proportion[:, None], z[first], z[second]


@pytest.mark.parametrize("name", METHODS)
@given(table=sparse_tables)
def test_samples_stay_on_the_simplex_and_invent_no_part(name, table):
    new, _, first, second = generate(name, table)
    assert pk.Simplex().contains(new).all()
    assert not new[first + second == 0].any()


@given(table=positive_tables)
def test_mixup_is_linear_in_clr_and_is_the_effect_of_that_name(table):
    new, weight, first, second = generate("aitchison_mixup", table)
    expected = weight * simplex.clr(first) + (1 - weight) * simplex.clr(second)
    np.testing.assert_allclose(simplex.clr(new), expected, atol=1e-10)
    effect = pk.perturbation("aitchison_mixup", reference=second[0])
    np.testing.assert_allclose(new[:1], effect.psi(first[:1], 1 - weight[0, 0]), rtol=1e-9)


@pytest.mark.parametrize("zeros", ["either", "both"])
@given(table=sparse_tables)
def test_mixup_returns_its_parents_at_the_ends(zeros, table):
    mixup, z = registry.augmenter("aitchison_mixup", zeros=zeros), simplex.closure(table)
    for proportion, parent in [(1.0, z), (0.0, z[::-1])]:
        first, second = mixup.encode(z), mixup.encode(z)[::-1].copy()
        blend = mixup.blend(first, second, np.full(len(z), proportion))
        np.testing.assert_allclose(simplex.closure(blend), parent, rtol=1e-10)


@pytest.mark.parametrize(
    ("zeros", "kept"), [("either", [1, 1, 1, 0]), ("both", [0, 1, 0, 0]), ("fill", [1, 1, 1, 1])]
)
def test_rules_for_zeros(zeros, kept):
    new, *_ = generate("aitchison_mixup", np.array([[5, 1, 0, 0], [0, 2, 9, 0]]), zeros=zeros)
    assert ((new > 0) == kept).all()


def test_parents_with_nothing_in_common_give_the_first():
    new, weight, first, _ = generate("aitchison_mixup", np.eye(3), zeros="both")
    assert (new == first).all()
    assert (weight == 1).all()


@given(table=positive_tables)
def test_dropout_is_a_knock_out(table):
    new, _, first, _ = generate("feature_dropout", table)
    for row, parent in zip(new[:5], first[:5], strict=True):
        dropped = np.flatnonzero(row == 0).tolist()
        expected = (
            pk.perturbation("cae", source=dropped).psi(parent[None], 1) if dropped else parent
        )
        np.testing.assert_allclose(row, expected.ravel(), rtol=1e-9)


def test_cutmix_takes_a_uniform_proportion_of_parts():
    table = np.tile(np.kron(np.eye(2), np.ones(200)), (50, 1))
    new, weight, first, _ = generate("cutmix", table)
    taken = ((new > 0) & (first > 0)).sum(axis=1) / 200
    np.testing.assert_allclose(taken, weight[:, 0], atol=0.12)
    np.testing.assert_allclose(np.quantile(weight, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_labels_weights_and_seed(cohort, method):
    counts, y = cohort
    result = augment(counts, y, method, factor=4, synthetic_share=0.3)
    new = result.details[result.details["synthetic"]]
    assert len(new) == 4 * len(counts)
    assert new["sample_weight"].sum() / result.details["sample_weight"].sum() == pytest.approx(0.3)
    for parent in new[["parent_1", "parent_2"]].dropna(axis=1).to_numpy().T:
        assert y[parent].tolist() == result.outcome[new.index].tolist()
    assert (new["parent_1"] != new["parent_2"]).all()
    same = augment(counts[::-1], y.sample(frac=1, random_state=0), method, factor=4)
    pd.testing.assert_frame_equal(same.table, result.table)
    assert not augment(counts, y, method, factor=4, seed=1).table.equals(result.table)


def test_a_numeric_outcome_is_mixed_like_its_samples():
    table = np.random.default_rng(0).dirichlet(np.ones(4), 60)
    result = augment(table, np.log(table[:, 0] / table[:, 1]))
    np.testing.assert_allclose(result.outcome, np.log(result.table[0] / result.table[1]))
    new, rank = result.details[60:], result.outcome[:60].rank()
    assert np.abs(rank[new["parent_1"]].to_numpy() - rank[new["parent_2"]].to_numpy()).max() == 5


@pytest.mark.parametrize("name", sorted(registry.current().entries["effect"]))
def test_any_registered_effect_augments(name):
    table = np.random.default_rng(0).dirichlet(np.ones(5), 12)
    result = augment(table, [0, 1] * 6, pk.perturbation(name), factor=2)
    new = result.table.to_numpy()[12:]
    assert pk.Simplex().contains(new).all()
    assert not np.allclose(new, np.tile(table, (2, 1)))


def test_an_effect_is_aimed_by_label_or_at_random(cohort):
    counts, y = cohort
    aimed = augment(counts, y, pk.perturbation("cke", part="part1"), factor=1).table[120:]
    assert not aimed["part1"].any()
    lost = (counts.to_numpy() > 0) & (augment(counts, y, "cke", factor=1).table[120:] == 0)
    assert (lost.sum(axis=1) == 1).all()
    assert lost.any().sum() > 10
    small = RandomPerturbation(pk.perturbation("cfi_unit", part="part1"), step=0.02)
    shares = augment(counts, y, small, factor=1).table["part1"].to_numpy()
    assert 0.005 < (shares[120:] - shares[:120]).max() <= 0.01


def test_a_log_ratio_effect_refuses_zeros(cohort):
    with pytest.raises(pk.InputError, match="free of zeros"):
        augment(*cohort, "log_ratio")


@pytest.mark.parametrize("spoil", [np.negative, lambda z: z * np.nan, lambda z: z[:, 1:]])
def test_a_faulty_augmenter_is_named(cohort, spoil):
    @attrs.frozen
    class Faulty(pk.Augmenter):
        def draw(self, first, second, rng):
            return spoil(first), 1.0

    with pytest.raises(pk.LawError, match=r"Faulty\.draw returned"):
        augment(*cohort, Faulty())


def test_output_beyond_memory_is_refused(cohort, monkeypatch):
    monkeypatch.setattr("perturbkit.execution.memory.available", lambda: 10**8)
    with pytest.raises(pk.InputError, match="GB of memory"):
        augment(*cohort, factor=1000)
