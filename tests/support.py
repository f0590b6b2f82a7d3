"""Data and lookups that many tests use."""

from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.records.rules import AREA_TITLES

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
STRESS = SAMPLES / "stress_test"
PLANTED = ROOT / "tests/reference/planted.csv"
QUICK = {"areas": {area: {"enabled": False} for area in AREA_TITLES if area not in ("data", "fit")}}
UNEMPLOYMENT = "diff(unemployment) ~ lag(diff(unemployment), 1) + diff(log(gdp)) + lag(diff(tbill), 4)"
needs_pango = pytest.mark.skipif(not find_library("pango-1.0"), reason="Pango is not installed, so no PDF was made")


def planted():
    return pd.read_csv(PLANTED)


def simple(n=60, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n).round(3), "z": rng.normal(5, 2, n).round(3)})
    return frame.assign(y=(1 + 2 * frame["x"] - frame["z"] + rng.normal(size=n)).round(3))


def check(result, id):
    return next(each for each in result.results.checks if each.id == id)


def area(result, id):
    return next(each for each in result.results.areas if each.id == id)


def estimates(result):
    return [each.estimate for each in result.results.model.coefficients]


def p_values(result):
    return {each.id: each.p_value for each in result.results.checks if each.p_value is not None}
