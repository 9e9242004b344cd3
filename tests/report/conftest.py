import html
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest

import perturbkit as pk

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def study():
    return pk.simulate_study(300, 24)


@pytest.fixture(scope="session")
def screened(study):
    return pk.screen(study.counts, study.metadata["outcome"], covariates=study.metadata[["age"]])


@pytest.fixture(scope="session")
def odd_names():
    return [
        "<b>x</b>",
        "</script>",
        "$a_b$",
        "Бактерия λ",
        "_{part} $\\frac$ <!--",
        "&amp;",
        "=1+x",
    ]


@pytest.fixture(scope="session")
def oddly_named(study, odd_names):
    counts = study.counts.rename(columns=dict(zip(study.counts, odd_names, strict=False)))
    return pk.screen(
        counts,
        study.metadata["outcome"].rename("<i>$y_1$</i>"),
        covariates=study.metadata["age"].rename("</script><b>age"),
    )


@pytest.fixture(scope="session")
def unestimable(study):
    return pk.screen(study.counts + 1, study.metadata["outcome"], "cke")


@pytest.fixture(scope="session")
def single(study):
    return pk.estimate(study.counts, study.metadata["status"], "cfi_mult", part="taxon_001")


@pytest.fixture(scope="session")
def three_parts():
    shares = np.random.default_rng(0).dirichlet([4, 4, 4], 300)
    return pd.DataFrame(shares, columns=["a", "b", "c"])


@pytest.fixture(scope="session")
def doses(three_parts):
    y = np.log(three_parts["a"]) + np.random.default_rng(1).normal(0, 0.1, len(three_parts))
    return pk.dose_response(
        three_parts, y, "cfi_mult", part="a", doses=[-0.2, 0, 0.2, 9], learner="ridge"
    )


@pytest.fixture(scope="session")
def split(study):
    """Two outcomes in different units, in subgroups whose names hold one another."""
    y = study.metadata[["outcome"]].assign(grams=1000 * study.metadata["outcome"][::-1].to_numpy())
    sex = pd.Series(np.resize(["male", "female"], len(y)), y.index, name="sex")
    return pk.screen(study.counts, y, parts=list(study.counts)[:3], subgroups=sex)


@pytest.fixture(scope="session")
def differences(study):
    return pk.differential(study.counts, study.metadata["status"])


@pytest.fixture(scope="session")
def reallocated(three_parts):
    y = np.log(three_parts["a"]) + np.random.default_rng(1).normal(0, 0.1, len(three_parts))
    result = pk.reallocate(100 * three_parts, y.rename("y"), [2, 4])
    return result.with_best(result.best("higher"))


@pytest.fixture(scope="session")
def said():
    """The text of one section of a page, or of all of it, that needs no script."""

    def text_of(page, name=None):
        tag = f'<section id="{name}">(.*?)</section>' if name else "<main>(.*)</main>"
        return " ".join(
            html.unescape(re.sub("<[^>]+>", " ", re.search(tag, page, re.S)[1])).split()
        )

    return text_of
