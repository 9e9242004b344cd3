import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perturbkit as pk
from perturbkit import registry, simplex, testing

BUILT_IN = [
    e.name for e in registry.current().entries["effect"].values() if e.origin == "perturbkit"
]


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_built_in_breaks_a_law_over_twenty_seeds(name):
    for seed in range(20):
        testing.check_perturbation(name, [2, 3, 5, 12][seed % 4], examples=6, seed=seed)


@pytest.mark.parametrize("name", BUILT_IN)
def test_laws_hold_with_hundreds_of_parts(name):
    testing.check_perturbation(name, 300, examples=4)


@pytest.mark.parametrize("name", ["cai_unit", "cai_mult", "cae"])
@pytest.mark.parametrize(
    "blocks",
    [
        {"source": ["a", "b"], "target": ["c", "d"]},
        {"source": "a", "target": "c"},
        {"source": ["a", "b"]},
    ],
)
def test_laws_hold_between_named_blocks(name, blocks):
    testing.check_perturbation(pk.perturbation(name, **blocks), examples=10)


@testing.parametrize_with_laws(["cke"], n_parts=3)
def test_the_parametriser(law):
    law()


Z = np.array([[0.1, 0.2, 0.3, 0.4]])


@pytest.mark.parametrize(
    ("name", "parameters", "ell", "speed"),
    [
        ("cfi_unit", {"part": 0}, -1.8, 1),
        ("cfi_mult", {"part": 0}, np.log(1 / 9), 0.18),
        ("cdi_unit", {}, -0.4, 1),
        ("cdi_gini", {}, -0.25, 1.6),
        ("cai_unit", {"source": [0, 1], "target": [3]}, -0.6, 1),
        ("cai_mult", {"source": [0, 1], "target": [3]}, np.log(4 / 3), 0.24 / 0.7),
        ("cdi_within", {"parts": [0, 2]}, -0.25, 0.8),
        ("log_ratio", {"u": [1, -1, 0, 0]}, np.log(0.5) / 2, 0.36),
    ],
)
def test_values_worked_by_hand(name, parameters, ell, speed):
    effect = pk.perturbation(name, **parameters)
    assert effect.phi(Z)[0] == pytest.approx([ell])
    assert effect.speed(Z) == pytest.approx([speed])


def test_a_path_is_undefined_only_for_an_empty_target_of_several_parts():
    z = np.array([[0.0, 0.0, 1.0], [0.5, 0.5, 0.0]])
    assert pk.perturbation("cfi_unit", part=0).moving(z).tolist() == [True, True]
    assert pk.perturbation("cfi_mult", part=0).moving(z).tolist() == [False, True]
    assert pk.perturbation("cke", part=2).defined(z).tolist() == [False, True]
    assert pk.perturbation("cai_unit", source=[2], target=[0, 1]).defined(z).tolist() == [
        False,
        True,
    ]


def test_a_tiny_share_is_present():
    assert pk.perturbation("cke", part=0).phi(np.array([[1e-20, 0.5, 0.5]]))[0] == [0]


def test_overlapping_blocks_are_refused():
    with pytest.raises(pk.InputError, match=r"overlap.*'b'"):
        pk.perturbation("cai_mult", source=["a", "b"], target=["b"])


@given(testing.compositions(st.integers(2, 40)))
def test_gini_by_sorting_is_the_mean_difference(z):
    assert z.sum() == pytest.approx(1)
    assert simplex.gini(z) == pytest.approx(np.abs(z - z[:, None]).sum() / (2 * len(z)), abs=1e-12)


@given(testing.interior(4), testing.interior(4))
def test_ilr_is_an_isometry(x, v):
    assert simplex.ilr(x) @ simplex.ilr(v) == pytest.approx(simplex.inner(x, v), abs=1e-9)
