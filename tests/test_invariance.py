"""Units, column order and row order change no p-value."""

import numpy as np
import pytest

import regdiag
from tests.support import p_values, planted

MODELS = [{}, {"covariance": "HC3"}, {"covariance": "HAC"}, {"estimator": "wls", "weights": "w"}, {"estimator": "ar1"}]


@pytest.mark.parametrize("seed", range(10))
def test_presentation_moves_no_p_value(seed):
    rng = np.random.default_rng(seed)
    frame = planted().head(int(rng.integers(60, 300)))
    response = rng.choice(["y", "curved", "fanned", "serial", "slipped"])
    config = {"model": MODELS[seed % len(MODELS)], "data": {"order_by": ["twin", "block"]}}
    plain = regdiag.validate(frame, f"{response} ~ a + b + c + g", "quarter", config=config)
    changed = frame.assign(**{name: frame[name] * 10.0 ** rng.integers(-9, 13) for name in ("a", "b", "c", response)})
    changed = changed.sample(frac=1, random_state=seed)[rng.permutation(frame.columns)]
    terms = " + ".join(rng.permutation(["a", "b", "c", "g"]))
    other = regdiag.validate(changed, f"{response} ~ {terms}", "quarter", config=config)
    assert p_values(other) == pytest.approx(p_values(plain), rel=1e-4, abs=1e-9)
    assert [each.id for each in other.results.findings] == [each.id for each in plain.results.findings]


def test_threads_give_the_same_results(monkeypatch):
    alone = regdiag.validate(planted(), "curved ~ a + b + g", "quarter").to_dict()["checks"]
    monkeypatch.setattr("regdiag.checks.run.THREADED_CELLS", 0)
    assert regdiag.validate(planted(), "curved ~ a + b + g", "quarter").to_dict()["checks"] == alone
