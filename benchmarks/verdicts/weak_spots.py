"""Cases that a simple rule gets wrong.

    score.py --scenarios weak_spots.py --validator weak_spots:validate

A frame with a column `unit` is validated as a panel, and one with a column `w` is fitted with those weights.
"""

from functools import partial

import numpy as np
import pandas as pd
from scenarios import LINEAR, Scenario, after_break, ar, bend, cross_section, random_walks, respond, time_series

import regdiag


def validate(frame, formula, time=None):
    model = {"estimator": "wls", "weights": "w"} if "w" in frame else {}
    model |= {"covariance": "classical"} if "unit" in frame else {}
    return regdiag.validate(frame, formula, time, "unit" if "unit" in frame else None, {"model": model})


def bow_tie(rng, n):
    """The spread is smallest in the middle of x1."""
    x = cross_section(rng, n)
    return respond(x, (0.5 + np.abs(x["x1"])) * rng.normal(size=n))


def noisy_band(rng, n):
    x = cross_section(rng, n)
    return respond(x, np.where(x["x2"].rank(pct=True).between(0.6, 0.8), 2.5, 1) * rng.normal(size=n))


def tail_bend(rng, n):
    x = cross_section(rng, n)
    return respond(x, 2.5 * np.maximum(x["x1"] - x["x1"].quantile(0.98), 0) + rng.normal(size=n))


def wave(rng, n):
    x = cross_section(rng, n)
    return respond(x, 0.6 * np.sin(3 * x["x1"]) + rng.normal(size=n))


def persistent_errors(rng, n):
    return respond(time_series(rng, n), ar(rng, n, 0.9))


def not_cointegrated(rng, n):
    """The changes are related, but the levels drift apart."""
    return respond(random_walks(rng, n), rng.normal(size=n).cumsum())


def skewed(rng, n, sigma):
    return respond(cross_section(rng, n), rng.lognormal(0, sigma, n))


def heavy_tails(rng, n):
    return respond(cross_section(rng, n), rng.standard_t(3, n))


def curve_and_fan(rng, n):
    x = cross_section(rng, n)
    return respond(x, 2 * bend(x["x1"], 0.4) + 3 ** x["x2"].rank(pct=True) * rng.normal(size=n))


def break_and_memory(rng, n):
    return respond(time_series(rng, n), 4 * after_break(rng, n) + ar(rng, n, 0.35))


def panel(rng, n, periods, rho=0.0):
    units = n // periods
    x = cross_section(rng, n).assign(t=np.tile(np.arange(periods), units), unit=np.repeat(np.arange(units), periods))
    errors = np.concatenate([ar(rng, periods, rho) for _ in range(units)])
    return respond(x, rng.normal(size=units)[x["unit"]] + errors).sample(frac=1, random_state=0)


def weighted(rng, n, right=True):
    x = cross_section(rng, n)
    spread = np.exp(0.5 * x["x1"])
    return respond(x.assign(w=spread**-2.0), (spread if right else 1) * rng.normal(size=n))


def weighted_curve(rng, n):
    frame = weighted(rng, n)
    return frame.assign(y=frame["y"] + 0.3 * frame["x2"] ** 2)


def multiplicative(rng, n):
    x = cross_section(rng, n)
    return x.assign(y=np.exp(1 + 0.6 * x["x1"] + 0.3 * x["x2"] + 0.3 * rng.normal(size=n)))


def quarterly_noise(rng, n):
    return respond(time_series(rng, n).assign(t=pd.date_range("1990", periods=n, freq="QS")), rng.normal(size=n))


FIXED_EFFECTS = LINEAR + " + C(unit)"
SCENARIOS = [
    Scenario("short-panel", "sound", 200, partial(panel, periods=10), FIXED_EFFECTS),
    Scenario("long-panel", "sound", 400, partial(panel, periods=40), FIXED_EFFECTS),
    *(Scenario("weighted", "sound", n, weighted) for n in (60, 500)),
    Scenario("quarterly", "sound", 60, quarterly_noise),
    Scenario("heavy-tails", "harmless", 200, heavy_tails),
    *(Scenario("skewed", "harmless", n, partial(skewed, sigma=0.8)) for n in (40, 80, 2000)),
    Scenario("bow-tie", "defect", 300, bow_tie, cause="heteroscedasticity"),
    Scenario("noisy-band", "defect", 600, noisy_band, cause="heteroscedasticity"),
    Scenario("wrong-weights", "defect", 300, partial(weighted, right=False), cause="heteroscedasticity"),
    Scenario("tail-bend", "defect", 5000, tail_bend, cause="linearity"),
    Scenario("wave", "defect", 600, wave, cause="linearity"),
    Scenario("weighted-curve", "defect", 300, weighted_curve, cause="linearity"),
    Scenario("multiplicative", "defect", 300, multiplicative, cause="linearity"),
    Scenario("curve-and-fan", "defect", 400, curve_and_fan, cause="linearity"),
    Scenario("break-and-memory", "defect", 300, break_and_memory, cause="stability"),
    Scenario("rho-0.9", "defect", 100, persistent_errors, cause="independence"),
    Scenario("not-cointegrated", "defect", 200, not_cointegrated, cause="stationarity"),
    Scenario("panel-ar1", "defect", 300, partial(panel, periods=20, rho=0.5), FIXED_EFFECTS, "independence"),
    Scenario("skewed", "defect", 60, partial(skewed, sigma=0.8), cause="normality"),
]
