"""The closed forms, against the slow and obvious way of computing the same thing."""

import numpy as np
import pytest
from scipy import stats

from regdiag.stats import durbin_watson
from regdiag.stats.breaks import best_split, cusum_tail, sup_wald_tail
from regdiag.stats.describe import Bins, quadrature, runs_z, stable_order
from regdiag.stats.recursive import recursive_residuals


def regression(n, k, seed, late=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(n), np.arange(n), rng.normal(size=(n, k - 2))])
    x[:late, -1] = 0
    y = rng.normal(size=n)
    basis = np.linalg.qr(x).Q
    return x, y, basis, y - basis @ (basis.T @ y)


def sse(x, y):
    return np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)


@pytest.mark.parametrize("late", [0, 37])
def test_recursive_residuals_match_a_refit_at_each_row(late):
    x, y, basis, e = regression(400, 5, 1, late)
    refitted = []
    for t in range(max(5, late + 1), 400):
        inverse = np.linalg.pinv(x[:t])
        refitted.append((y[t] - x[t] @ inverse @ y[:t]) / np.sqrt(1 + np.sum((x[t] @ inverse) ** 2)))
    assert recursive_residuals(basis, e, np.arange(400)) == pytest.approx(refitted, abs=1e-8)


def test_squared_recursive_residuals_add_up_to_the_sse_over_many_stages():
    _, _, basis, e = regression(60_000, 6, 2)
    assert np.sum(recursive_residuals(basis, e, np.arange(60_000)[::-1]) ** 2) == pytest.approx(e @ e, rel=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_branch_and_bound_finds_the_best_of_all_splits(seed):
    x, y, basis, e = regression(250, 4, seed, late=100 * (seed % 2))
    losses = {cut: sse(x[:cut], y[:cut]) + sse(x[cut:], y[cut:]) for cut in range(37, 214)}
    assert best_split(basis, e, 37).first.n == min(losses, key=losses.get)


@pytest.mark.parametrize(("df", "critical"), [(1, 8.85), (2, 11.79), (5, 18.35), (10, 27.03)])
def test_sup_wald_reproduces_andrews_five_per_cent_points(df, critical):
    assert sup_wald_tail(critical, df, 0.15) == pytest.approx(0.05, abs=0.006)


@pytest.mark.parametrize(("statistic", "level"), [(0.850, 0.10), (0.948, 0.05), (1.143, 0.01)])
def test_cusum_reproduces_brown_durbin_and_evans(statistic, level):
    assert cusum_tail(statistic) == pytest.approx(level, rel=0.02)


@pytest.mark.parametrize(
    ("n", "k", "published"), [(15, 2, (1.077, 1.361)), (26, 3, (1.224, 1.553)), (200, 6, (1.718, 1.820))]
)
def test_durbin_watson_bounds_match_savin_and_white(n, k, published):
    assert durbin_watson.bounds(n, k) == pytest.approx(published, abs=0.001)


def test_durbin_watson_across_gaps_matches_simulation_and_its_own_approximation(monkeypatch):
    _, _, basis, _ = regression(300, 4, 3)
    rng = np.random.default_rng(0)
    follows = rng.random(299) > 0.15
    draws = rng.normal(size=(20_000, 300))
    draws -= draws @ basis @ basis.T
    simulated = np.sum(np.diff(draws) ** 2 * follows, axis=1) / np.sum(draws**2, axis=1)
    d = np.quantile(simulated, 0.1)
    exact = durbin_watson.probability_below(d, basis, follows)[0]
    monkeypatch.setattr(durbin_watson, "EXACT_ROWS", 10)
    assert exact == pytest.approx(0.1, abs=0.007)
    assert durbin_watson.probability_below(d, basis, follows)[0] == pytest.approx(exact, abs=0.002)


def test_runs_across_gaps_are_standard_normal_under_shuffling():
    rng = np.random.default_rng(0)
    linked, signs = rng.random(79) > 0.3, np.arange(80) < 35
    z = np.array([runs_z(rng.permutation(signs), linked)[0] for _ in range(5000)])
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.04)


def test_quadrature_gives_the_sample_mean_of_a_smooth_function():
    x = stats.skewnorm.rvs(4, size=5000, random_state=0)
    nodes, weights = quadrature(x)
    assert weights @ np.exp(nodes) == pytest.approx(np.exp(x).mean(), rel=1e-10)


def test_sorting_is_stable_and_bins_keep_ties_together():
    x = np.random.default_rng(0).normal(size=5000).round(1)
    assert np.array_equal(stable_order(x)[0], np.argsort(x, kind="stable"))
    bins = Bins.of(x)
    assert np.array_equal(bins.codes, np.searchsorted(bins.tops, x))
    assert bins.quartiles == pytest.approx(np.quantile(x, [0.25, 0.5, 0.75]))
