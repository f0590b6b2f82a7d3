"""Judgement is a pure function, so it is tested on measurements written by hand."""

from datetime import date

import pytest

from regdiag.checks import CATALOGUE
from regdiag.config import load_config
from regdiag.judgement.areas import explained, judge_areas, verdict_of
from regdiag.judgement.findings import NoRepairs, find_causes
from regdiag.judgement.thresholds import Context, judge_check
from regdiag.records.measurement import Measurement, Outcome

TODAY = date(2026, 6, 30)
CALM = Measurement(1, 0.5, 0.01, "nothing much")
STRONG = Measurement(50, 1e-9, 0.6, "a lot")
WAIVER = {"check": "serial_scan", "reason": "known", "approver": "Model risk", "expires": "2026-06-30"}


def judged(measurements, config=None, **context):
    config, context = load_config(config), Context(**{"today": TODAY, **context})
    outcomes = [
        Outcome(CATALOGUE[id].info, **({"measurement": each} if isinstance(each, Measurement) else each))
        for id, each in measurements.items()
    ]
    checks = [judge_check(outcome, config, context) for outcome in outcomes]
    findings, areas = find_causes(checks, judge_areas(checks), NoRepairs(), context)
    return (
        verdict_of(areas, config.plan.policy.required),
        {each.id: each for each in explained(checks, areas)},
        findings,
    )


@pytest.mark.parametrize(
    ("p", "effect", "tried", "verdict"),
    [
        (1e-9, 0.5, 1, "fail"),
        (1e-9, 0.15, 1, "warn"),
        (1e-9, 0.05, 1, "pass"),
        (0.001, 0.5, 10, "warn"),
        (0.01, 0.5, 10, "pass"),
    ],
)
def test_an_area_needs_both_significance_and_size(p, effect, tried, verdict):
    assert judged({"serial_scan": Measurement(1, p, effect, tried=tried)})[0] == verdict


def test_a_supporting_rejection_under_a_pass_is_shown_and_explained():
    verdict, checks, _ = judged({"spread_scan": CALM, "white": Measurement(9, 1e-9, 1.08, "the spread differs by 8%")})
    assert (verdict, checks["white"].status) == ("pass", "warn")
    assert checks["white"].reason == "Significant, but too small to matter: the spread differs by 8%."


def test_overwhelming_material_evidence_never_sits_under_a_pass():
    verdict, _, findings = judged({"serial_scan": CALM, "ljung_box": STRONG})
    assert (verdict, [each.id for each in findings]) == ("warn", ["dependent_errors"])


def test_textbook_lets_every_test_decide_at_alpha():
    slight = {"ljung_box": Measurement(9, 0.03, 0.01)}
    assert judged(slight, {"policy": {"name": "textbook"}})[0] == "fail"
    assert judged(slight, {"policy": {"name": "textbook", "alpha": 0.01}})[0] == "pass"
    assert judged({"f_test": Measurement(1, 0.4)}, {"policy": {"name": "textbook"}})[0] == "fail"


@pytest.mark.parametrize("id", ["ljung_box", "serial_scan"])
def test_a_threshold_set_by_the_user_decides(id):
    verdict, checks, _ = judged(
        {id: Measurement(9, 0.009, 0.001)}, {"checks": {id: {"fail_p": 0.01}}}, covariance="HAC"
    )
    assert (verdict, checks[id].role, checks[id].rule.origin["fail_p"]) == ("fail", "decides", "the config")


def test_an_option_alone_changes_no_role():
    assert judged({"ljung_box": CALM}, {"checks": {"ljung_box": {"lags": 3}}})[1]["ljung_box"].role == "supports"


def test_a_p_value_at_the_end_of_its_table_counts_as_beyond_it():
    assert judged({"kpss": Measurement(2, 0.01, p_bound="<")}, {"checks": {"kpss": {"fail_p": 0.01}}})[0] == "fail"


@pytest.mark.parametrize(
    ("id", "context", "verdict"),
    [
        ("spread_scan", {"covariance": "HC3"}, "warn"),
        ("serial_scan", {"covariance": "HC3"}, "fail"),
        ("serial_scan", {"covariance": "HAC"}, "warn"),
        ("serial_scan", {"covariance": "HAC", "lagged_response": True}, "fail"),
    ],
)
def test_credit_for_a_remedy_already_applied(id, context, verdict):
    found, _, findings = judged({id: Measurement(50, 1e-9, 3)}, **context)
    assert (found, findings[0].mitigated) == (verdict, verdict == "warn")


def test_collinearity_matters_less_for_prediction():
    overlap = {"collinear_terms": Measurement(40)}
    assert (judged(overlap)[0], judged(overlap, {"model": {"purpose": "predict"}})[0]) == ("warn", "pass")


def test_a_waived_failure_stays_visible_and_an_expired_waiver_counts_for_nothing():
    failing = {"serial_scan": STRONG, "ljung_box": STRONG}
    verdict, checks, findings = judged(failing, {"waivers": [WAIVER]})
    assert (verdict, checks["serial_scan"].status, findings[0].waived) == ("warn", "fail", True)
    assert judged(failing, {"waivers": [WAIVER]}, today=date(2026, 7, 1))[0] == "fail"


def test_what_broke_or_was_required_cannot_pass():
    assert judged({"spread_scan": CALM, "runs": {"error": "it broke"}})[0] == "incomplete"
    assert judged({"serial_scan": STRONG, "white": {"error": "it broke"}})[0] == "fail"
    untested = {"spread_scan": CALM, "runs": {"skipped": "no time"}}
    assert (judged(untested)[0], judged(untested, {"policy": {"required": ["independence"]}})[0]) == (
        "pass",
        "incomplete",
    )
