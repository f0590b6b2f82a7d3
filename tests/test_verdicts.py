"""Planted defects: the right cause comes first, and pasting the suggested remedy clears it."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.config import overlaid
from tests.support import SAMPLES, area, check, planted, simple


def extended():
    frame, rng = planted(), np.random.default_rng(1)
    seasonal = rng.normal(size=300)
    for at in range(4, 300):
        seasonal[at] += 0.6 * seasonal[at - 4]
    return frame.assign(
        crossed=frame["y"] + 0.6 * frame["a"] * frame["b"],
        logged=3 * np.log(frame["c"]) + frame["a"] + 0.5 * rng.normal(size=300),
        multiplied=np.exp(0.6 * frame["a"] + 0.3 * rng.normal(size=300)),
        noisy_group=frame["a"] + np.where(frame["g"] == "q", 3, 1) * rng.normal(size=300),
        bow_tie=frame["a"] + (0.3 + frame["b"].abs()) * rng.normal(size=300),
        seasonal=frame["a"] + seasonal,
        turned=frame["y"] + 1.2 * frame["b"] * (frame["t"] > 170),
        two_curves=frame["y"] + 0.4 * frame["a"] ** 2 + 0.4 * frame["w"] ** 3,
    )


@pytest.mark.parametrize(
    ("formula", "cause", "data"),
    [
        ("curved ~ a + b + c", "missing_curve", {}),
        ("tailed ~ a + b + c", "missing_curve", {}),
        ("crossed ~ a + b + c", "missing_curve", {}),
        ("logged ~ a + c", "missing_curve", {}),
        ("multiplied ~ a + b", "missing_curve", {}),
        ("two_curves ~ a + b + c + w", "missing_curve", {}),
        ("broken ~ a + b + c", "structural_break", {}),
        ("turned ~ a + b + c", "structural_break", {}),
        ("fanned ~ a + b + c", "unequal_variance", {}),
        ("noisy_group ~ a + g", "unequal_variance", {}),
        ("bow_tie ~ a + b", "unequal_variance", {}),
        ("serial ~ a + b + c", "dependent_errors", {}),
        ("seasonal ~ a", "dependent_errors", {}),
        ("slipped ~ a + b + c", "influential_rows", {}),
        ("y ~ a + twin + b + c", "collinear_terms", {}),
        ("walk ~ other_walk", "spurious_regression", {}),
        ("y ~ a + coded + c", "special_values", {}),
        ("I(y + 2 * (g == 'p')) ~ a + b + c", "dependent_errors", {"order_by": ["g"]}),
    ],
)
def test_pasting_the_remedy_clears_the_finding(formula, cause, data):
    config = {"data": {"time": "quarter", **data}, "model": {"formula": formula}}
    before = regdiag.validate(extended(), config=config)
    finding = before.results.findings[0]
    assert finding.id == cause
    after = regdiag.validate(extended(), config=overlaid(config, tomllib.loads(finding.remedies[0].paste)))
    assert cause not in [each.id for each in after.results.findings]
    assert before.results.model.formula == formula


def test_symptoms_are_not_findings_of_their_own():
    finding, *others = regdiag.validate(planted(), "broken ~ a + b + c", "quarter").results.findings
    assert "independence" in finding.symptoms
    assert not [each.id for each in others if each.severity == "fail"]


def test_two_separate_defects_are_two_findings():
    frame = planted().assign(both=lambda f: f["serial"] + 0.6 * f["b"] ** 2)
    found = {each.id for each in regdiag.validate(frame, "both ~ a + b + c", "quarter").results.findings}
    assert {"missing_curve", "dependent_errors"} <= found


def test_sound_models_rarely_fail_although_the_textbook_often_fails_them():
    def failures(policy):
        config = {"policy": {"name": policy}}
        frames = (simple(80, seed).assign(t=range(80)) for seed in range(60))
        return sum(regdiag.validate(frame, "y ~ x + z", "t", config=config).verdict == "fail" for frame in frames)

    assert failures("calibrated") <= 3
    assert failures("textbook") >= 15


def test_a_harmless_departure_in_a_large_sample_passes():
    frame = simple(60_000).assign(y=lambda f: f["y"] + 0.03 * f["x"] ** 2)
    result = regdiag.validate(frame, "y ~ x + z")
    assert check(result, "curvature").p_value < 1e-6
    assert (result.verdict, area(result, "linearity").evidence.split(":")[0]) == ("pass", "Too small to matter")


def test_a_small_sample_says_that_its_pass_is_weak():
    assert "weak evidence" in regdiag.validate(simple(25), "y ~ x + z").results.headline
    assert "weak evidence" not in regdiag.validate(simple(400), "y ~ x + z").results.headline


def test_correct_weights_clear_the_variance_checks():
    frame = planted().assign(weight=lambda f: 25 ** -f["b"].rank(pct=True))
    result = regdiag.validate(frame, "fanned ~ a + b + c", config={"model": {"estimator": "wls", "weights": "weight"}})
    assert area(result, "heteroscedasticity").status == "pass"


def test_durbin_watson_yields_when_a_column_is_the_lagged_response():
    frame = planted().assign(previous=lambda f: f["serial"].shift())
    assert check(regdiag.validate(frame, "serial ~ a + previous", "quarter"), "durbin_watson").status == "info"


def test_powers_of_one_variable_are_not_collinear_with_each_other():
    result = regdiag.validate(planted(), "y ~ w + I(w^2) + a", config={"policy": {"name": "textbook"}})
    assert check(result, "vif").statistic > 20
    assert check(result, "vif").status == "pass"


def test_the_stationarity_conclusion():
    frame = planted().assign(tied=lambda f: f["walk"] + f["y"] - f["a"])
    conclusions = [
        check(regdiag.validate(frame, formula, "quarter"), "spurious_regression").values["conclusion"]
        for formula in ("y ~ a", "tied ~ walk", "walk ~ other_walk")
    ]
    assert conclusions == ["stationary", "cointegrated", "spurious"]


def test_a_row_with_its_own_dummy_is_explained_and_breaks_nothing():
    result = regdiag.validate(
        planted(), "y ~ a + b + c + during(1950Q2, 1950Q2)", "quarter", config={"model": {"covariance": "HC3"}}
    )
    assert "1950Q2 (leverage 1)" in area(result, "influence").evidence
    assert result.verdict == "warn"
    assert all(each.std_error < 1 for each in result.results.model.coefficients)


def test_an_exact_fit_is_reported_and_never_passes():
    result = regdiag.validate(simple().assign(y=lambda f: f["x"] + f["z"]), "y ~ x + z")
    assert (result.verdict, result.results.findings[0].id, area(result, "normality").status) == (
        "fail",
        "exact_fit",
        "skipped",
    )


def test_lags_of_one_driver_are_summed_for_its_sign():
    frame = planted().assign(y=lambda f: f["y"] - 3 * f["a"].shift())
    result = regdiag.validate(
        frame, "y ~ a + lag(a) + b + c", "quarter", config={"model": {"signs": {"a": "+", "c": "+"}}}
    )
    assert (check(result, "expected_signs").values["wrong"], result.verdict) == (["a"], "fail")


def test_panels_are_clustered_by_default_only_with_enough_entities():
    many = planted().assign(unit=np.repeat(np.arange(30), 10), year=np.tile(np.arange(2000, 2010), 30))
    assert regdiag.validate(many, "y ~ a", "year", "unit").results.model.covariance == "cluster"
    few = regdiag.validate(pd.read_csv(SAMPLES / "firms.csv"), "invest ~ value + capital + C(firm)", "year", "firm")
    assert (few.results.model.covariance, area(few, "independence").status) == ("classical", "fail")


def test_a_check_that_breaks_is_reported_and_the_rest_still_run(monkeypatch):
    monkeypatch.setattr("regdiag.checks.normality.stattools.jarque_bera", lambda _: 1 / 0)
    result = regdiag.validate(simple(), "y ~ x + z")
    assert (result.verdict, check(result, "jarque_bera").status, check(result, "white").status) == (
        "incomplete",
        "error",
        "pass",
    )


def test_a_fit_that_does_not_converge_is_an_error():
    model = {"estimator": "nls", "start": {"p": 1, "q": 50}}
    with pytest.raises(regdiag.InputError, match="did not converge"):
        regdiag.validate(planted(), "y ~ p * (1 - exp(-q * 100 * w))", config={"model": model})


def test_a_sign_refers_to_the_driver_whichever_way_its_transform_runs():
    for term in ("log(c)", "I(1 / c)", "I(-c)"):
        result = regdiag.validate(planted(), f"y ~ a + b + {term}", config={"model": {"signs": {"c": "+"}}})
        assert check(result, "expected_signs").status == "pass"


@pytest.mark.parametrize("seed", range(3))
def test_shocks_common_to_a_period_are_dependence(seed):
    rng, period = np.random.default_rng(seed), np.tile(np.arange(30), 20)
    frame = simple(600, seed).assign(
        year=1990 + period, unit=np.repeat(np.arange(20), 30), m=rng.normal(size=30)[period]
    )
    frame["y"] += rng.normal(size=30)[period]
    finding = regdiag.validate(frame, "y ~ x + z + m", "year", "unit").results.findings[0]
    assert (finding.id, finding.remedies[0].settings["model"]["cluster"]) == ("dependent_errors", "year")


@pytest.mark.parametrize(
    ("frame", "model", "cause"),
    [
        (simple(300).assign(y=lambda f: (f["y"] > -3) * 1), {}, "response_values"),
        (pd.concat([simple(40)] * 10), {}, "duplicates"),
        (simple(200).assign(g=list("ab") * 100), {"covariance": "cluster", "cluster": "g"}, "cluster_count"),
    ],
)
def test_a_fault_in_the_data_comes_before_its_symptoms(frame, model, cause):
    assert regdiag.validate(frame, "y ~ x + z", config={"model": model}).results.findings[0].id == cause
