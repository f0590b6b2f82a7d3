"""Every check and estimator, held to a value from R. reference/generate.R computes them."""

import json

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.checks import CATALOGUE
from tests.support import PLANTED, SAMPLES, STRESS, UNEMPLOYMENT, planted

EXPECTED = json.loads(PLANTED.with_name("expected.json").read_text())
# Where R's own method is approximate or iterative.
LOOSE = {"sup_f/p_value": {"abs": 0.03}, "cusum/p_value": {"abs": 0.01}, "kolmogorov_smirnov/p_value": {"rel": 1e-3}}
ITERATED = ("ar1", "ar1_gaps", "nls")
BATTERY = {
    "data": {
        "ranges": {"c": [0, 8]},
        "downturns": [["1950Q1", "1951Q4"], ["1930Q1", "1930Q4"]],
        "proxies": [[1940, 1949], "g == 'r'"],
        "order_by": ["w", "g"],
    },
    "model": {"candidates": ["g", "w"], "signs": {"a": "+", "b": "+"}},
    "checks": {"reset": {"powers": [2, 3]}, "chow": {"break_at": "1970Q1"}},
}


def fitted(formula, data=PLANTED, config=None, **model):
    return regdiag.validate(data, formula, "quarter", config=config or {"model": model})


def gls(folder):
    np.savetxt(folder / "omega.csv", 0.5 ** np.abs(np.subtract.outer(range(300), range(300))), delimiter=",")
    return fitted("serial ~ a + b", estimator="gls", omega=str(folder / "omega.csv"))


def stress_test():
    return regdiag.validate(config=STRESS / "validation.toml")


def short():
    checks = {"breusch_pagan": {"studentize": False}, "chow": {"by": "g"}}
    return fitted("serial ~ a + b + c", planted().head(40), {"checks": checks})


CASES = {
    "battery": lambda _: fitted("y ~ a + b + c", config=BATTERY),
    "short": lambda _: short(),
    **{
        name: lambda _, name=name: fitted(f"{name} ~ a + b + c")
        for name in ("curved", "tailed", "broken", "fanned", "serial", "slipped")
    },
    "collinear": lambda _: fitted("y ~ a + twin"),
    "spurious": lambda _: fitted("walk ~ other_walk"),
    "untidy": lambda _: fitted("y ~ holed + coded", pd.concat([planted(), planted()[99:109]])),
    **{
        name: lambda _, name=name: fitted("fanned ~ a + b + g", covariance=name)
        for name in ("HC0", "HC1", "HC2", "HC3")
    },
    "HAC": lambda _: fitted("fanned ~ a + b + g", covariance="HAC", hac_lags=5),
    "cluster": lambda _: fitted("fanned ~ a + b + g", covariance="cluster", cluster="block"),
    "mle": lambda _: fitted("y ~ a + b", estimator="mle"),
    "wls": lambda _: fitted("y ~ a + b", estimator="wls", weights="w"),
    "gls": gls,
    "ar1": lambda _: fitted("serial ~ a + b", estimator="ar1"),
    "ar1_gaps": lambda _: fitted("serial ~ holed + b", estimator="ar1"),
    "nls": lambda _: fitted("saturating ~ top * (1 - exp(-rate * c))", estimator="nls", start={"top": 5, "rate": 1}),
    "bases": lambda _: fitted("y ~ poly(a, 3) + bs(b, df = 5) + ns(c, df = 3) + scale(w)"),
    "smearing": lambda _: fitted("log(y) ~ a + b"),
    "panel": lambda _: regdiag.validate(config=SAMPLES / "firms.toml"),
    "stress_test": lambda _: stress_test(),
    "compare": lambda _: regdiag.compare(
        None, [UNEMPLOYMENT.replace("lag(diff(unemployment), 1) + ", "")], config=STRESS / "validation.toml"
    ),
    "monitor": lambda _: regdiag.monitor(stress_test(), STRESS / "economy.csv", as_of="2009-11-15"),
}


def look_up(result, case, path):
    if path == "prediction":
        rows = planted().head(2)
        rows = rows.assign(b=rows["b"] + 6, c=rows["c"] + 30) if case == "bases" else rows
        return result.predict(rows)[["prediction", "pi_low", "pi_high"]].to_numpy().ravel("F").tolist()
    node = result.to_dict()
    for key in (path if "/" in path else f"model/coefficients/{path}").split("/"):
        if isinstance(node, list):
            named = {item.get("id", item.get("name")): item for item in node}
            node = named[key] if key in named else [item[key] for item in node if item[key] is not None]
        else:
            node = node[key]
    return node


@pytest.mark.parametrize("case", EXPECTED)
def test_agrees_with_r(case, tmp_path):
    result = CASES[case](tmp_path)
    wrong = {}
    for path, expected in EXPECTED[case].items():
        tolerance = LOOSE.get(path.removeprefix("checks/"), {"rel": 1e-4 if case in ITERATED else 1e-6, "abs": 1e-12})
        ours = look_up(result, case, path)
        if np.ravel(ours).tolist() != pytest.approx(np.ravel(expected).tolist(), **tolerance):
            wrong[path] = ours, expected
    assert not wrong


def test_every_check_has_a_value_from_r():
    held = {path.split("/")[1] for values in EXPECTED.values() for path in values if path.endswith("/statistic")}
    assert not set(CATALOGUE) - held
