"""The fast screen may summarise a sample by two totals only where that changes nothing."""

import numpy as np
import pytest

import perturbkit as pk


def toward_part(speed, base=pk.TowardPart):
    return type("Idea", (base,), {"speed": speed})


def logistic(share):
    return 2 * share * (1 - share)


@pytest.mark.parametrize(
    ("speed", "share_only"),
    [
        (lambda self, z: logistic(z[:, self.part]), True),
        (lambda self, z: np.ones(len(z)) + np.zeros(z.shape[0]), True),
        (lambda self, z: np.multiply(*self.totals(z)), True),
        (lambda self, z: logistic(z[:, self.part]) * (3 if self.part == 7 else 1), False),
        (lambda self, z: logistic(z[:, self.part]) * {7: 3}.get(self.part, 1), False),
        (lambda self, z: logistic(z[:, self.part]) * np.arange(1, 99)[self.part], False),
        (lambda self, z: logistic(z[:, self.part]) * (1 + (str(self.part) == "7")), False),
        (lambda self, z: logistic(z[:, self.part]) * z.shape[1], False),
        (lambda self, z: logistic(z[:, self.part]) * (1 + (z[:, 0] > 0.999)), False),
        (lambda self, z: np.asarray(z).max(axis=1), False),
    ],
)
def test_only_a_speed_of_the_share_alone_gets_the_shortcut(speed, share_only):
    assert toward_part(speed)(part=1).share_only is share_only


@pytest.mark.parametrize(
    ("name", "aim"),
    [("cfi_mult", {"part": 1}), ("cke", {"part": 1}), ("cai_unit", {"target": (1, 2)})],
)
def test_the_built_ins_get_it(name, aim):
    assert pk.perturbation(name, **aim).share_only


def test_a_speed_that_differs_for_one_part_gives_that_part_its_own_number():
    rng = np.random.default_rng(0)
    z = rng.dirichlet(np.full(12, 3), 200)
    y = np.log(z[:, 7] / z[:, 0]) + 0.1 * rng.normal(size=200)
    thrice = toward_part(lambda self, z: logistic(z[:, self.part]) * (3 if self.part == 7 else 1))
    rows = pk.screen(z, y, [thrice, "cfi_mult"], parts=[0, 7]).to_frame()
    own, usual = rows["estimate"].to_numpy().reshape(2, 2)
    assert own / usual == pytest.approx([1, 3], rel=0.02)
