import json

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag import InputError
from regdiag.model.backtest import backtest
from tests.support import PLANTED, STRESS, UNEMPLOYMENT, area, check, planted

SPLIT = {"train_end": "2009Q4"}
MODELS = [
    ("y ~ a * g + poly(b, 2) + ns(c, 3) + bs(w, 4) + scale(t)", {}),
    ("log(y) ~ lag(log(y)) + trend() + season() + during(1990Q1) + lag(g)", {"covariance": "HAC"}),
    ("diff(sqrt(y), 4) ~ lag(diff(a), 2)", {"estimator": "mle"}),
    ("I(100 * diff(log(y))) ~ a + C(block)", {"covariance": "cluster", "cluster": "g"}),
    ("logit(y / 20) ~ a", {"estimator": "wls", "weights": "1 / w"}),
    ("scale(serial) ~ a + b", {"estimator": "ar1"}),
    ("saturating ~ top * (1 - exp(-rate * c))", {"estimator": "nls", "start": {"top": 5, "rate": 1}}),
    ("serial ~ a + b", {"estimator": "gls"}),
]


def held_out(formula, model, folder, frame=None):
    if model.get("estimator") == "gls":
        np.savetxt(folder / "omega.csv", np.diag(planted()["w"]))
        model = {**model, "omega": str(folder / "omega.csv")}
    return regdiag.validate(
        planted() if frame is None else frame, formula, "quarter", config={"model": model, "sample": SPLIT}
    )


@pytest.mark.parametrize(("formula", "model"), MODELS)
def test_a_frozen_model_predicts_exactly_what_the_live_one_does(formula, model, tmp_path):
    live = held_out(formula, model, tmp_path)
    trial, path, later = backtest(live._fit), live.freeze(tmp_path / "model.json"), planted().tail(20)
    without_outcome = later.drop(columns=live.results.backtest.units)
    for rows, forecast in ((later, trial.one_step), (without_outcome, trial.dynamic)):
        frozen = regdiag.predict(path, rows[::-1])[::-1]
        for name in ("prediction", "se_fit", "ci_low", "pi_high"):
            assert frozen[name].to_numpy() == pytest.approx(getattr(forecast, name), rel=1e-12)


@pytest.mark.parametrize(("formula", "model"), MODELS)
def test_changing_the_holdout_changes_no_fitted_number(formula, model, tmp_path):
    changed = planted()
    changed.loc[280:, ["y", "serial", "saturating", "a", "b", "c", "w"]] *= 1.2
    one, other = (held_out(formula, model, tmp_path, frame).to_dict() for frame in (planted(), changed))
    assert one["model"] == other["model"]
    assert [c for c in one["checks"] if c["area"] != "performance"] == [
        c for c in other["checks"] if c["area"] != "performance"
    ]
    assert one["backtest"] != other["backtest"]


def test_a_holdout_file_equals_a_split_by_date(tmp_path):
    planted().tail(20).to_csv(tmp_path / "later.csv", index=False, sep=";", decimal=",")
    by_file = regdiag.validate(
        planted().head(280), "y ~ lag(y) + g", "quarter", config={"sample": {"holdout": tmp_path / "later.csv"}}
    )
    assert by_file.results.backtest == held_out("y ~ lag(y) + g", {}, tmp_path).results.backtest


def test_the_band_of_a_random_walk_follows_its_derivation():
    frame = planted()
    result = regdiag.validate(frame, "diff(walk) ~ 1", "t")
    path = result.predict(pd.DataFrame({"t": range(301, 311)}))
    steps, h = np.diff(frame["walk"]), np.arange(1, 11)
    assert path["prediction"].to_numpy() == pytest.approx(frame["walk"].iloc[-1] + h * steps.mean())
    spread = steps.std(ddof=1) * np.sqrt(h + h**2 / len(steps))
    assert (path["pi_high"] - path["prediction"]).to_numpy() == pytest.approx(1.967956 * spread, rel=1e-5)


def test_a_panel_is_projected_within_each_entity():
    frame = planted().assign(unit=np.repeat(list("uvw"), 100), year=np.tile(np.arange(1900, 2000), 3))
    result = regdiag.validate(frame, "serial ~ lag(serial)", "year", "unit")
    intercept, slope = (each.estimate for each in result.results.model.coefficients)
    path = result.predict(pd.DataFrame({"unit": ["w", "u", "w"], "year": [2001, 2000, 2000]}))["prediction"]
    first = intercept + slope * frame["serial"][[99, 299]].to_numpy()
    assert list(path) == pytest.approx([intercept + slope * first[1], *first])


def test_extrapolation_is_flagged_and_an_unseen_category_is_an_error():
    result = regdiag.validate(planted(), "y ~ a + g")
    predicted = result.predict(pd.DataFrame({"a": [0, 99, None], "g": ["P ", "q", "q"]}))
    assert list(predicted["extrapolation"]) == ["", "a", ""]
    assert list(predicted["prediction"].isna()) == [False, False, True]
    with pytest.raises(InputError, match="g is 'new' at row 2"):
        result.predict(pd.DataFrame({"a": [0, 0], "g": ["p", "new"]}))


def test_a_poor_projection_is_a_finding_with_both_numbers():
    sample = {"train_start": "1961Q1", "train_end": "2007Q1", "test_end": "2009Q2"}
    results = regdiag.validate(STRESS / "economy.csv", UNEMPLOYMENT, "quarter", config={"sample": sample}).results
    finding = next(each for each in results.findings if each.area == "performance")
    assert all(number in text for number in ("6.9", "9.2") for text in (finding.evidence[0], results.headline))


def test_scenarios_out_of_order_fail():
    config = {"extends": str(STRESS / "validation.toml"), "scenarios": {"order": ["adverse", "baseline"]}}
    assert check(regdiag.validate(config=config), "scenario_order").status == "fail"


@pytest.mark.parametrize(
    ("names", "covariance", "off", "status", "words"),
    [
        (["(Intercept)", "factor(g)q", "factor(g)r", "I(a^2)", "factor(g)q:b"], "classical", 0, "pass", "reproduced"),
        (["const", "C(g)[T.q]", "g: r", "I(a ** 2)", "b:gq"], "HC1", 0, "warn", '"HC1"'),
        (["Intercept", "gq", "gr", "I(a^2)", "gq:b"], "classical", 0.002, "fail", "does not reproduce"),
    ],
)
def test_replication(names, covariance, off, status, words, tmp_path):
    formula = "fanned ~ C(g) + I(a^2) + C(g):b"
    theirs = regdiag.validate(
        planted(), formula, config={"model": {"covariance": covariance}}
    ).results.model.coefficients
    names = [*names[:4], "gp:b", names[4], "gr:b"]
    lines = [
        f'"{name}",{each.estimate + off:.3f},{each.std_error:.4f}' for name, each in zip(names, theirs, strict=True)
    ]
    (tmp_path / "theirs.csv").write_text("\n".join(['"","Estimate","Std. Error"', *lines]))
    found = check(
        regdiag.validate(planted(), formula, config={"replication": {"path": tmp_path / "theirs.csv"}}), "replication"
    )
    assert found.status == status
    assert words in found.summary


def test_challengers_share_their_rows_and_only_comparable_criteria_are_shown():
    found = regdiag.compare(
        planted(), ["curved ~ a + b + c", "curved ~ holed + b + c + I(b^2)", "log(curved) ~ a + b"], "quarter"
    ).results
    assert [each.model.n for each in found.models] == [297] * 3
    assert [row["aic"] is None for row in found.tables[0].rows] == [False, False, True]
    assert (found.preferred, found.verdict) == ("B", "fail")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda model: model.update(model_version=99), "newer"),
        (lambda model: model["equation"]["coefficients"].pop(), "damaged"),
        (lambda model: model.pop("encoding"), "damaged"),
        (lambda model: model["encoding"].update(formula="y ~ __import__('os').getcwd()"), "damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(damage, words, tmp_path):
    path = regdiag.validate(planted(), "y ~ a").freeze(tmp_path / "model.json")
    model = json.loads(path.read_text())
    damage(model)
    path.write_text(json.dumps(model))
    with pytest.raises(InputError, match=words):
        regdiag.predict(path, planted())


def test_a_holdout_never_passes_by_losing_its_hard_rows(tmp_path):
    late = planted()["t"] > 284
    for frame in (
        planted().assign(y=lambda f: f["y"].mask(late, 0)),
        planted().assign(g=lambda f: f["g"].mask(late, "new")),
        planted().assign(a=lambda f: f["a"].mask(f["t"] > 280)),
    ):
        assert area(held_out("log(y) ~ a + b + c + g", {}, tmp_path, frame), "performance").status == "fail"
    with pytest.raises(InputError, match="same as the data"):
        regdiag.validate(PLANTED, "y ~ a", config={"sample": {"holdout": PLANTED}})


@pytest.mark.parametrize(
    "response", ["I(n^3)", "qnorm(p / 100)", "log(p / (100 - p))", "I(1 / p)", "I(2 - sqrt(p) / 3)"]
)
def test_a_transformed_response_is_undone(response):
    frame = planted().assign(p=lambda f: 30 + f["a"] + f["w"] / 10, n=lambda f: -f["p"])
    predicted = regdiag.validate(frame, f"{response} ~ a").predict(frame)
    assert predicted["prediction"].to_numpy() == pytest.approx(frame["n" if "n^" in response else "p"], rel=0.04)


def test_an_interval_that_reaches_a_pole_is_unbounded():
    frame = planted().assign(p=lambda f: 1 / (f["w"] - 0.45))
    predicted = regdiag.validate(frame, "I(1 / p) ~ a").predict(frame)
    assert predicted.eval("0 < pi_low < ci_low < prediction < ci_high < pi_high").all()
    assert np.isinf(predicted["pi_high"]).any()


def test_a_bare_zero_does_not_match_any_small_coefficient(tmp_path):
    fitted = regdiag.validate(planted(), "y ~ c + g").results.model.coefficients
    lines = ["term,estimate", "gp,0", *(f"{each.name},{each.estimate:.4f}***" for each in fitted)]
    statuses = []
    for content in (lines, [*lines[:3], "c,0", *lines[4:]]):
        (tmp_path / "theirs.csv").write_text("\n".join(content))
        result = regdiag.validate(planted(), "y ~ c + g", config={"replication": {"path": tmp_path / "theirs.csv"}})
        statuses.append(check(result, "replication").status)
    assert statuses == ["pass", "fail"]
