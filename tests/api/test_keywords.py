"""The options are real keywords, with defaults that stand once."""

import inspect

import attrs
import numpy as np
import pytest

import perturbkit as pk
from perturbkit.api.keywords import OptionKeywords
from perturbkit.cli.analysis_options import EngineOptions

DEFAULTS = {field.name: field.default for field in attrs.fields(pk.Options)}


def test_every_option_is_a_keyword_with_its_default_and_meaning():
    assert list(OptionKeywords.__annotations__) == list(DEFAULTS)
    shown = inspect.signature(pk.screen).parameters
    assert {name: shown[name].default for name in DEFAULTS} == DEFAULTS
    assert all(f"\n    {name}: " in pk.screen.__doc__ for name in DEFAULTS)
    assert EngineOptions().keywords().items() <= DEFAULTS.items()


@pytest.mark.parametrize(
    "name", ["estimate", "dose_response", "stability", "calibrate", "baseline"]
)
def test_the_relatives_show_them_too(name):
    assert {"covariates", "groups", "seed"} <= inspect.signature(
        getattr(pk, name)
    ).parameters.keys()


def test_an_effects_parameter_does_not_swallow_an_option(narrow):
    def run(effect, **keywords):
        outcome = np.where(narrow.y > 0, "hi", "lo")
        return pk.estimate(narrow.z, outcome, effect, learner="ridge", folds=2, **keywords)

    assert run("aitchison_mixup", reference="lo").description.outcomes == {"outcome": ("lo", "hi")}
    point = [0.4, 0.3, 0.2, 0.1]  # which can be no level
    by_object = run(pk.perturbation("aitchison_mixup", reference=point))
    assert run("aitchison_mixup", reference=point).to_frame().equals(by_object.to_frame())


def test_a_parameter_goes_to_each_named_effect_that_has_it(narrow):
    effects = ["cfi_mult", "cdi_unit", "cfi_unit"]
    frame = pk.estimate(narrow.z, narrow.y, effects, part="a", learner="ridge").to_frame()
    assert frame["part"].tolist() == ["a", "", "a"]
    with pytest.raises(pk.InputError, match="Did you mean 'weights'"):
        pk.estimate(narrow.z, narrow.y, "cfi_mult", part="a", weight=1)


def test_a_screen_fills_in_what_the_parameters_leave_open(narrow):
    result = pk.screen(narrow.z, narrow.y, "cai_unit", source="a", learner="ridge", folds=2)
    assert result.to_frame()["part"].tolist() == ["b", "c", "d"]
