import re

import pytest

import regdiag
from regdiag import InputError
from regdiag.config import load_config
from tests.support import area, check, simple


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"modle": {}}, "Did you mean 'model'"),
        ({"model": {"covariance": "hc33"}}, "Did you mean 'HC3'"),
        ({"model": {"time": "t"}}, "belongs under [data]"),
        ({"checks": {"ljung": {}}}, "Did you mean 'ljung_box'"),
        ({"checks": {"ljung_box": {"lag": 3}}}, "Did you mean 'lags'"),
        ({"checks": {"ljung_box": {"lags": 0}}}, "checks.ljung_box.lags"),
        ({"checks": {"ljung_box": {"fail_p": 5}}}, "checks.ljung_box.fail_p"),
        ({"checks": {"vif": {"fail_above": float("nan")}}}, "checks.vif.fail_above"),
        ({"checks": {"vif": {"fail_p": 0.1}}}, "no p-value"),
        ({"model": {"weights": "w"}}, 'only with estimator = "wls"'),
        ({"model": {"estimator": "wls"}}, "needs [model] weights"),
        ({"sample": {"train_end": 2019}}, "needs a time column"),
        ({"policy": {"required": ["indepndence"]}}, "Did you mean 'independence'"),
        ({"waivers": [{"check": "vif", "reason": "r", "approver": "a"}]}, "expires"),
        ({"data": 3}, "must be a table"),
    ],
)
def test_a_bad_setting_is_refused_with_the_cure(config, words):
    with pytest.raises(InputError, match=re.escape(words)):
        load_config(config)


def test_layers_override_in_order_and_each_threshold_knows_its_origin(tmp_path):
    (tmp_path / "policy.toml").write_text("[checks.vif]\nwarn_above = 2\nfail_above = 4\n[checks.runs]\nfail_p = 0.1\n")
    (tmp_path / "models").mkdir()
    simple().to_csv(tmp_path / "models/data.csv", index=False)
    (tmp_path / "models/m.toml").write_text(
        'extends = "../policy.toml"\n[data]\npath = "data.csv"\n[model]\nformula '
        '= "y ~ x"\n[checks.vif]\nfail_above = 9\n'
        "[checks.white]\nenabled = false\n",
        encoding="utf-8-sig",
    )
    result = regdiag.validate(formula="y ~ x + z", config=tmp_path / "models/m.toml")
    assert check(result, "vif").rule.origin == {"warn_above": "policy.toml", "fail_above": "m.toml"}
    assert [(each.key, each.was, each.now) for each in result.results.policy.overrides] == [
        ("checks.vif.fail_above", "4", "9")
    ]
    assert result.results.policy.disabled == ["white"]


def test_a_config_cannot_extend_itself(tmp_path):
    (tmp_path / "a.toml").write_text('extends = "a.toml"')
    with pytest.raises(InputError, match="extends itself"):
        load_config(tmp_path / "a.toml")


def test_a_checks_switch_outranks_its_areas():
    config = {
        "areas": {"normality": {"enabled": False}, "linearity": {"enabled": False}},
        "checks": {"reset": {"enabled": True}},
    }
    result = regdiag.validate(simple(), "y ~ x + z", config=config)
    assert area(result, "normality").status == check(result, "curvature").status == "skipped"
    assert check(result, "reset").p_value is not None


def test_the_callers_config_is_left_as_it_was():
    config = {"data": {"missing": [-999]}, "model": {"formula": "y ~ x"}}
    regdiag.validate(simple(), "y ~ x + z", config=config)
    assert config == {"data": {"missing": [-999]}, "model": {"formula": "y ~ x"}}
