import numpy as np
import pandas as pd
import pytest
import torch
from perturbkit_neural import (
    ContrastiveClassifier,
    ContrastiveEncoder,
    DeepCoDAClassifier,
    MetaNNClassifier,
)
from perturbkit_neural.contrastive import contrastive_loss
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from perturbkit.errors import InputError
from perturbkit.learn import AugmentedClassifier

SMALL_ENCODER = ContrastiveEncoder(hidden=(8, 4), steps=2)


@pytest.fixture(scope="module")
def study():
    """Counts with zeros, whose class follows the ratio of the first two parts."""
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(400, 12)) + np.linspace(4, 0, 12)
    counts = pd.DataFrame(rng.poisson(np.exp(logs))).add_prefix("part").rename("s{}".format)
    return counts, np.where(logs[:, 0] - logs[:, 1] > 0.4, "ill", "well")


@parametrize_with_checks(
    [
        DeepCoDAClassifier(steps=10, learning_rate=0.1),
        MetaNNClassifier(hidden=(8,), steps=10, learning_rate=0.1),
        SMALL_ENCODER,
        ContrastiveClassifier(SMALL_ENCODER),
        ContrastiveClassifier(SMALL_ENCODER, finetune=True, steps=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        DeepCoDAClassifier(),
        MetaNNClassifier(),
        ContrastiveClassifier(),
        ContrastiveClassifier(finetune=True),
        AugmentedClassifier(DeepCoDAClassifier()),
    ],
    ids=repr,
)
def test_learns_a_log_ratio(study, model):
    counts, y = study
    p = model.fit(counts[:300], y[:300]).predict_proba(counts[300:])
    assert roc_auc_score(y[300:], p[:, 1]) > 0.9


def test_deepcoda_finds_the_two_parts(study):
    counts, y = study
    model = DeepCoDAClassifier().fit(counts, y)
    assert set(model.explain(counts).parts.abs().mean().nlargest(2).index) == {"part0", "part1"}
    np.testing.assert_allclose(model.contrasts_.sum(axis=1), 0, atol=1e-12)


def test_an_explanation_adds_up_to_the_prediction(study):
    counts, y = study
    y = np.where(counts["part2"] > 40, "other", y)
    model = DeepCoDAClassifier(steps=30).fit(counts, y)
    p, why = model.predict_proba(counts), model.explain(counts, "other")
    np.testing.assert_allclose(why.log_odds, np.log(p[:, 1] / p[:, 0]))
    np.testing.assert_allclose(why.intercept + why.parts.sum(axis=1), why.log_odds)
    terms = why.contrasts * why.weights
    np.testing.assert_allclose(why.intercept + terms.sum(axis=1), why.log_odds)
    assert why.parts.index.equals(counts.index)
    assert why.weights.std().min() > 0
    with pytest.raises(InputError, match="against 'ill'"):
        model.explain(counts, "ill")


def test_contrastive_loss_of_orthogonal_twins():
    twins = torch.eye(3).repeat(2, 1) * 7
    assert contrastive_loss(twins, 0.5).item() == pytest.approx(np.log(1 + 4 * np.exp(-2)), 1e-5)


@pytest.mark.parametrize("method", ["feature_dropout", "aitchison_mixup", "cutmix"])
def test_pretraining_lowers_the_loss(method):
    # Two views can be told to be twins only if the parts share information.
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(200, 4)) @ rng.normal(size=(4, 150))))
    losses = ContrastiveEncoder(method, steps=60).fit(counts).losses_
    assert np.mean(losses[-10:]) < losses[0] - 0.2


def test_unlabelled_samples_reach_the_encoder(study):
    counts, y = study
    model = ContrastiveClassifier(SMALL_ENCODER).fit(counts[:50], y[:50], unlabelled=counts[50:])
    alone = clone(SMALL_ENCODER).fit(counts.to_numpy())
    np.testing.assert_allclose(*(e.transform(counts.to_numpy()) for e in (model.encoder_, alone)))


def test_global_random_state_is_neither_read_nor_changed(study):
    results = []
    for seed in (1, 2):
        before = torch.manual_seed(seed).get_state()
        results.append(MetaNNClassifier(steps=3).fit(*study).predict_proba(study[0]))
        assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_array_equal(*results)
