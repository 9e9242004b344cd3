"""Perturbations as researchers write them, and the slips that they make."""

import dataclasses
import pickle

import attrs
import numpy as np
import pytest

import perturbkit as pk
from perturbkit import registry
from perturbkit.simplex import closure, entropy
from perturbkit.testing import check_perturbation, parametrize_with_laws


class Powered(pk.TowardPart):
    def speed(self, z):
        return z[:, self.part] ** self.power


class Plain(Powered):
    power: float = 1.0


@attrs.frozen
class WithAttrs(Powered):
    power: float = 1.0


@dataclasses.dataclass
class Dataclass(Powered):
    power: float = 1.0


@dataclasses.dataclass(frozen=True)
class FrozenDataclass(Powered):
    part: int = 0
    power: float = 1.0


class OwnInit(Powered):
    def __init__(self, power=1.0):
        self.power = power


class PassesKeywordsUp(Powered):
    def __init__(self, power=1.0, **others):
        super().__init__(**others)
        self.power = power


STYLES = [Plain, WithAttrs, Dataclass, FrozenDataclass, OwnInit, PassesKeywordsUp]


@pytest.mark.parametrize("cls", STYLES)
def test_parameters_survive_aiming_and_pickling(cls):
    effect = cls(power=2.0).aimed_at(["b"]).bind(["a", "b"].index)
    copy = pickle.loads(pickle.dumps(effect))
    assert copy.parameters() == {"part": 1, "power": 2.0}
    assert copy.speed(np.array([[0.7, 0.3]])) == pytest.approx([0.09])
    assert copy == effect != effect.replace(power=3.0)


@pytest.mark.parametrize("cls", STYLES)
def test_a_screen_fills_in_the_part(cls):
    assert registry.resolve(cls).focus() == []


def test_a_copy_is_made_from_the_arguments_and_not_from_what_init_made_of_them():
    class Doubles(Powered):
        def __init__(self, power):
            self.power = 2 * power

    assert Doubles(1).aimed_at([0]).aimed_at([1]).power == 2


class TowardTheDominant(pk.EndpointPerturbation):
    def endpoint(self, z):
        return np.eye(z.shape[1])[z.argmax(axis=1)]


class HillAmongThosePresent(pk.EndpointPerturbation):
    def endpoint(self, z):
        return closure(z > 0)

    def statistic(self, z):
        return np.exp(entropy(z))


class Arcsine(pk.TowardPart):
    def statistic(self, z):
        return np.arcsin(np.sqrt(z[:, self.part]))


class Shrink(pk.Transfer, pk.EndpointPerturbation):
    part = None

    def blocks(self):
        return self.part, None


@pytest.mark.parametrize("cls", [TowardTheDominant, HillAmongThosePresent, Arcsine, Shrink])
def test_lawful_ideas_are_accepted(cls):
    check_perturbation(cls, examples=8)


class DropRare(pk.BinaryPerturbation):
    limit: float = 0.03

    def endpoint(self, z):
        return closure(np.where(z < self.limit, 0, z))


@parametrize_with_laws([DropRare(limit=0.1)], n_parts=2)
def test_a_plain_class_under_pytest(law):
    law()


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ({"sped": lambda self, z: z[:, 0]}, pk.LawError, "Did you mean `speed`"),
        ({"domain": pk.OpenSimplex}, pk.LawError, "must be an instance"),
        ({"share_only": lambda self: False}, pk.LawError, "not a method"),
        ({"speed": lambda self, z: 2.0}, AssertionError, "`speed` returned a float"),
        ({"speed": lambda self, z: 0 * z[:, 0]}, AssertionError, "moves none"),
        ({"speed": lambda self, z: self.prat}, AssertionError, r"prat.*\n.*of test_ways_to_write"),
    ],
)
def test_a_slip_is_named(body, error, message):
    with pytest.raises(error, match=message):
        check_perturbation(type("Slip", (pk.TowardPart,), body), 2, examples=2)


def test_an_authors_setattr_is_kept():
    class Positive(Powered):
        def __setattr__(self, name, value):
            super().__setattr__(name, abs(value) if name == "power" else value)

    class Child(Positive):
        def __init__(self, power):
            self.power = power

    assert Child(-2).aimed_at([0]).power == 2


@pytest.mark.parametrize("cls", [Plain, Dataclass, OwnInit])
def test_a_parameter_that_is_set_later_reaches_the_copies(cls):
    effect = cls()
    effect.power = 3.0
    assert effect.aimed_at([0]).power == 3


def test_a_subclass_changes_a_default_without_an_annotation():
    class Squared(Plain):
        power = 2.0

    assert Squared().aimed_at([0]).parameters() == {"part": 0, "power": 2.0}


def test_a_domain_without_lines_is_named():
    class Bare(pk.Domain):
        project = contains = norm = is_tangent = strategy = None

    with pytest.raises(pk.LawError, match="Bare, declares no `lines`"):
        type("Slip", (pk.TowardPart,), {"domain": Bare()})()
