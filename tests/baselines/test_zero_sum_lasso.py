import numpy as np
import pytest
from scipy import optimize, sparse

from perturbkit.baselines import zero_sum_lasso as lasso


def example(seed, n, d, density, n_covariates=0, tied=False):
    rng = np.random.default_rng(seed)
    amounts = rng.integers(1, 3, (n, d)) if tied else rng.lognormal(size=(n, d))
    x = amounts * (rng.random((n, d)) < density) * 1.0
    covariates = rng.normal(size=(n, n_covariates)) + x[:, :n_covariates]
    y = x[:, 0] - x[:, 1] + covariates.sum(axis=1) + rng.normal(size=n)
    if tied:
        x[:, -1], x[:, -2], y = x[:, 0], 0, np.sign(y)
    return x, covariates, y


def projected(values, covariates):
    terms = np.c_[np.ones(len(values)), covariates]
    return values - terms @ np.linalg.lstsq(terms, values)[0]


def slow(x, y, penalty):
    """A general solver, on the positive and the negative parts of β."""
    both = np.c_[x, -x]

    def objective(v):
        residual = y - both @ v
        value = residual @ residual / (2 * len(y)) + penalty * v.sum()
        return value, penalty - both.T @ residual / len(y)

    d = x.shape[1]
    found = optimize.minimize(
        objective,
        np.zeros(2 * d),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, np.inf),
        constraints=optimize.LinearConstraint(np.repeat([1.0, -1.0], d), 0, 0),
        options={"ftol": 1e-14, "maxiter": 2000},
    )
    return found.x[:d] - found.x[d:]


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "shape",
    [
        (40, 2, 1),
        (60, 12, 1, 2),
        (200, 80, 0.1, 3),
        (50, 50, 0.05),
        (30, 200, 1, 1),
        (25, 300, 0.04),
        (60, 900, 0.02, 2),
    ],
)
def test_every_point_of_the_path_is_optimal(shape, tied):
    for seed in range(6):
        x, covariates, y = example(seed, *shape, tied=tied and shape[1] > 2)
        design = lasso.Design(sparse.csr_array(x), covariates)
        penalties = lasso.penalties_for(design, y)[0] * np.geomspace(1.5, 1e-4, 60)
        betas = list(lasso.path(design, y, penalties))
        x, y = projected(x, covariates), projected(y, covariates)
        assert not betas[0].any()
        for penalty, beta in zip(penalties, betas, strict=True):
            assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
            slope, active = x.T @ (y - x @ beta) / len(y) / penalty, np.abs(beta) > 1e-9
            slope -= (slope.max() + slope.min()) / 2  # the multiplier
            assert np.abs(slope).max() <= 1 + 1e-5
            assert np.abs(slope - np.sign(beta))[active].max(initial=0) < 1e-5


@pytest.mark.parametrize("shape", [(50, 10, 1, 2), (15, 25, 0.6)])
def test_the_path_matches_a_general_solver(shape):
    x, covariates, y = example(1, *shape)
    design = lasso.Design(sparse.csr_array(x), covariates)
    penalties = lasso.penalties_for(design, y)[5::20]
    for penalty, beta in zip(penalties, lasso.path(design, y, penalties), strict=True):
        expected = slow(projected(x, covariates), projected(y, covariates), penalty)
        np.testing.assert_allclose(beta, expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(80, 15, 0.7, 2), (40, 120, 0.2, 1)])
def test_cross_validation_matches_refitting_by_hand(shape):
    x, covariates, y = example(2, *shape)
    design = lasso.Design(sparse.csr_array(x), covariates)
    splits = [np.arange(len(y)) % 4 == fold for fold in range(4)]
    penalties, terms = lasso.penalties_for(design, y), np.c_[np.ones(len(y)), covariates]
    errors = np.zeros(len(penalties))
    for test in splits:
        train = lasso.Design(sparse.csr_array(x[~test]), covariates[~test])
        for k, beta in enumerate(lasso.path(train, y[~test], penalties)):
            left = y - x @ beta
            left -= terms @ np.linalg.lstsq(terms[~test], left[~test])[0]
            errors[k] += left[test] @ left[test] / len(y)
    _, penalty, error = lasso.cross_validated(design, y, splits)
    assert penalty == penalties[errors.argmin()]
    assert error == pytest.approx(errors.min())
