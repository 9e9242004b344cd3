"""Whatever is labelled by parts reaches a perturbation's methods in the order of the columns."""

import attrs
import numpy as np
import pandas as pd
import pytest

import perturbkit as pk
from perturbkit.api.jobs import single_jobs
from perturbkit.simplex import closure
from perturbkit.study import as_table
from perturbkit.testing import check_perturbation

TABLE = as_table(pd.DataFrame(np.ones((2, 3)), columns=["c", "a", "b"]))
DONOR = pd.Series({"a": 0.2, "b": 0.3, "c": 0.5})
Z = np.array([[0.1, 0.1, 0.8]])


class Transplant(pk.EndpointPerturbation):
    donor: object = None

    def endpoint(self, z):
        return np.broadcast_to(np.asarray(self.donor, dtype=float), z.shape)


@attrs.frozen
class Converted(Transplant):
    donor: object = attrs.field(factory=DONOR.copy, converter=np.asarray)


class OwnInit(Transplant):
    def __init__(self, donor):
        self.donor = donor.to_numpy()


def on_table(effect):
    return single_jobs(TABLE, [effect])[0].effect


@pytest.mark.parametrize(
    "effect",
    [
        Transplant(DONOR),
        Transplant(DONOR.to_dict()),
        Transplant(pd.Series([0.5, 0.2, 0.3])),
        Converted(DONOR),
        OwnInit(DONOR),
        pk.perturbation("mix", donor=10 * DONOR),
    ],
)
def test_a_donor_is_read_by_label(effect):
    assert on_table(effect).endpoint(Z)[0] == pytest.approx([0.5, 0.2, 0.3])


def test_a_matrix_over_parts_is_ordered_both_ways():
    matrix = pd.DataFrame(np.outer([1, 2, 3], [1, 10, 100]), list("abc"), list("abc"))
    assert np.asarray(on_table(Transplant(matrix)).donor)[0].tolist() == [300, 3, 30]


def test_a_mapping_of_settings_is_left_alone():
    assert on_table(Transplant({"rate": 2})).donor == {"rate": 2}


@pytest.mark.parametrize(
    ("donor", "message"),
    [
        (DONOR[:2], "no number for the parts 'c'"),
        (DONOR.rename({"b": "bb"}), "In `donor`: Unknown part 'bb'"),
        (DONOR.rename(str.upper), "name no part"),
        (DONOR.rename({"b": "a"}), "more than once"),
    ],
)
def test_labels_that_do_not_fit_are_refused(donor, message):
    with pytest.raises(pk.InputError, match=message):
        on_table(Transplant(donor))


def test_the_laws_take_a_labelled_parameter():
    check_perturbation(Transplant(DONOR), n_parts=3, examples=3)


def test_scaling_leaves_out_what_is_not_named_and_keeps_zeros():
    scale = on_table(pk.perturbation("scale", factors={"b": 4, "a": 0.5}))
    z = np.array([[2.0, 2.0, 1.0], [1.0, 0.0, 1.0], [1.0, 0.0, 0.0]])
    assert scale.psi(closure(z), 1) == pytest.approx(closure(z * [1, 0.5, 4]))
    assert scale.moving(closure(z)).tolist() == [True, True, False]


def test_a_balance_rises_at_unit_rate():
    balance = pk.perturbation("balance", source=[0], target=[1, 2])
    z = closure([[1.0, 2.0, 3.0, 4.0]])
    change = np.log(balance.psi(z, 0.3) / z)[0]
    assert change[1:3].mean() - change[0] == pytest.approx(0.3)
    assert change[:3].mean() == pytest.approx(change[3])


def test_two_donors_get_two_names():
    effects = [pk.perturbation("mix", donor=donor) for donor in (DONOR, DONOR**2, DONOR.copy())]
    names = [job.name for job in single_jobs(TABLE, effects)]
    assert names == ["mix(donor 1)", "mix(donor 2)", "mix(donor 1)"]
