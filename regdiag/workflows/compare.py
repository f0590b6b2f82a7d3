"""Challengers beside the model under review, on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from regdiag.data.source import Source
from regdiag.errors import InputError
from regdiag.formula.evaluate import KIND_RANK
from regdiag.model.backtest import backtest, errors_of
from regdiag.model.design import build_design
from regdiag.model.fit import Fit
from regdiag.model.prediction import Forecast
from regdiag.model.specification import load_frame, open_data, specify
from regdiag.records.measurement import Table, table
from regdiag.records.plan import Config, ReplicationSettings, ScenarioSettings
from regdiag.records.results import RESULTS_VERSION, Comparison
from regdiag.records.wording import number, p_clause
from regdiag.stats.linear import new_directions
from regdiag.stats.tails import two_sided
from regdiag.workflows.assess import Assessment, Progress, assess, data_source, silently
from regdiag.workflows.provenance import Occasion, identifier

NAMES = "ABCDEF"
VERDICT_ORDER = ("pass", "warn", "incomplete", "fail")


@dataclass(frozen=True, eq=False)
class Contest:
    assessments: list[Assessment]
    forecasts: dict[str, Forecast]  # on the rows that all of them predicted, if they share their units
    results: Comparison


def compare(
    data: Source | None, formulas: Sequence[str], config: Config, when: Occasion, progress: Progress = silently
) -> Contest:
    """The first formula is the model under review."""
    if not 2 <= len(formulas) <= len(NAMES):
        raise InputError(f"compare needs 2 to {len(NAMES)} formulas. Repeat --formula for each model.")
    plan = config.plan
    challenger = replace(
        plan,
        model=replace(plan.model, signs={}, candidates=()),
        replication=ReplicationSettings(),
        scenarios=ScenarioSettings(),
    )
    plans = [
        replace(base, model=replace(base.model, formula=text))
        for base, text in zip([plan, *[challenger] * 5], formulas, strict=False)
    ]
    configs = [replace(config, plan=each) for each in plans]
    source = open_data(data_source(data, configs[0]), plans[0])
    specifications = [specify(each, source) for each in plans]
    needs = sorted(
        (item for each in specifications for item in each.kinds.items()), key=lambda item: KIND_RANK.index(item[1])
    )
    frame = load_frame(specifications[0], dict(needs))
    usable = [np.isin(np.arange(len(frame)), build_design(each, frame).rows) for each in specifications]
    common = np.all(usable, axis=0)
    assessments = [
        assess(each, frame, own, when, progress, common) for each, own in zip(specifications, configs, strict=True)
    ]
    named = dict(zip(NAMES, assessments, strict=False))
    forecasts = _common_forecasts(named)
    accuracy, tests = _accuracy(named, forecasts)
    preferred, said, next_step = _conclusion(named, forecasts, tests)
    first = assessments[0].results
    lost = int(usable[0].sum() - common.sum())
    results = Comparison(
        schema_version=RESULTS_VERSION,
        kind="comparison",
        verdict=first.verdict,
        headline=said,
        next_step=next_step,
        preferred=preferred,
        notices=first.notices
        + [f"{lost:,} of model A's rows were left out, because a challenger cannot use them."] * bool(lost),
        report=plan.report,
        names=list(named),
        tables=[_fits(named), *accuracy, *_nested(named)],
        models=[each.results for each in assessments],
        provenance=replace(
            first.provenance, run_id=identifier([each.results.provenance.run_id for each in assessments])
        ),
    )
    return Contest(assessments, forecasts, results)


def _same_response(one: Fit, other: Fit) -> bool:
    return bool(np.array_equal(one.design.y, other.design.y))


def _fits(named: dict[str, Assessment]) -> Table:
    rows = []
    for name, each in named.items():
        model, comparable = each.results.model, _same_response(named["A"].fit, each.fit)
        criteria = (model.aic, model.bic) if comparable else (None, None)
        rows.append((name, model.n, len(model.coefficients), model.adj_r_squared, model.residual_se, *criteria))
    note = "AIC and BIC are left out, and R² is not comparable, where the response differs from model A's."
    columns = {
        "model:text": "Model",
        "n:count": "Rows",
        "k:count": "Coefficients",
        "adj_r_squared": "Adjusted R²",
        "residual_se": "Residual SE",
        "aic": "AIC",
        "bic": "BIC",
    }
    return table("fit", "Fit", columns, rows, note * any(row[-1] is None for row in rows))


def _nested(named: dict[str, Assessment]) -> list[Table]:
    rows = []
    for pair in combinations(named, 2):
        small, large = sorted(pair, key=lambda name: named[name].fit.k)
        inner, outer = named[small].fit, named[large].fit
        comparable = (
            _same_response(inner, outer) and inner.plan.model.estimator not in ("ar1", "nls") and not inner.exact
        )
        if comparable and inner.k < outer.k and np.sum((inner.basis.T @ outer.basis) ** 2) > inner.k - 1e-9:
            extra = outer.basis @ new_directions(outer.basis.T @ inner.basis, np.eye(outer.k))[:, inner.k - outer.k :]
            rows += [(small, large, tests[1].df, tests[1].f, tests[1].p)] if (tests := inner.addition(extra)) else []
    columns = {
        "smaller:text": "Smaller model",
        "larger:text": "Larger model",
        "df:count": "df",
        "f": "F",
        "p_value:p": "p",
    }
    return (
        [table("nested", "Nested F tests", columns, rows, "A small p means that the extra terms matter.")]
        if rows
        else []
    )


def _common_forecasts(named: dict[str, Assessment]) -> dict[str, Forecast]:
    tested = {name: each for name, each in named.items() if each.results.backtest}
    if "A" not in tested:
        return {}
    units = tested["A"].results.backtest.units  # type: ignore[union-attr]
    trials = {name: backtest(each.fit) for name, each in tested.items() if each.results.backtest.units == units}  # type: ignore[union-attr]
    steps = {name: trial.one_step for name, trial in trials.items() if trial}
    rows = reduce(np.intersect1d, [each.rows for each in steps.values()])
    return {name: each[np.isin(each.rows, rows)] for name, each in steps.items()} if len(rows) else {}


def diebold_mariano(first: np.ndarray, second: np.ndarray, periods: np.ndarray) -> tuple[float, float] | None:
    """One step ahead, on squared errors averaged within each period, with the small-sample correction."""
    groups = np.unique(periods, return_inverse=True)[1]
    losses = np.bincount(groups, first**2 - second**2) / np.bincount(groups)
    if len(losses) < 3 or not losses.std() > 1e-12 * np.mean(first**2):
        return None
    t = float(losses.mean() / losses.std(ddof=1) * np.sqrt(len(losses)))
    return t, float(two_sided(t, len(losses) - 1))


def _accuracy(named: dict[str, Assessment], forecasts: dict[str, Forecast]) -> tuple[list[Table], dict[str, float]]:
    if not forecasts:
        return [], {}
    champion, timeline, rows, tests = forecasts["A"], named["A"].fit.design.frame.timeline, [], {}
    periods = (
        timeline.periods[champion.rows] if timeline and np.ptp(timeline.periods[champion.rows]) > 1 else champion.rows
    )
    for name, forecast in forecasts.items():
        errors, summary = errors_of(forecast), named[name].results.backtest
        test = diebold_mariano(champion.errors, forecast.errors, periods) if name != "A" else None
        tests.update({name: test[1]} if test else {})
        dynamic = summary.dynamic.rmse if summary and summary.dynamic else None
        rows.append((name, errors.n, errors.rmse, errors.mae, errors.bias, dynamic, *(test or (None, None))))
    test_name = "Diebold-Mariano" if timeline else "Paired t"
    columns = {
        "model:text": "Model",
        "n:count": "Rows",
        "rmse": "RMSE",
        "mae": "MAE",
        "bias": "Bias",
        "dynamic_rmse": "Dynamic RMSE",
        "statistic": f"{test_name} against A",
        "p_value:p": "p",
    }
    summary = named["A"].results.backtest
    note = (
        f"In units of {summary.units}, over {summary.description}. A positive statistic favours the challenger."
        if summary
        else ""
    )
    return [table("accuracy", "Out-of-sample error", columns, rows, note)], tests


def _conclusion(
    named: dict[str, Assessment], forecasts: dict[str, Forecast], tests: dict[str, float]
) -> tuple[str, str, str]:
    """A challenger is preferred for a better verdict or, with the same verdict, for significantly smaller errors."""
    rmse = {name: errors_of(forecast).rmse for name, forecast in forecasts.items()}
    verdicts = {name: each.results.verdict for name, each in named.items()}

    def merit(name: str) -> tuple[int, bool, float]:
        proven = name == "A" or (tests.get(name, 1) < 0.05 and rmse[name] < rmse["A"])
        return VERDICT_ORDER.index(verdicts[name]), not proven, rmse.get(name, np.inf)

    best = min(named, key=merit)
    rival = best if best != "A" else min(list(named)[1:], key=lambda name: rmse.get(name, np.inf))
    said = f"Model A's verdict is {verdicts['A']}, and model {rival}'s is {verdicts[rival]}."
    if rival in rmse:
        test = f" ({p_clause(tests[rival])} for the difference)" if rival in tests else ""
        said += f" Their out-of-sample RMSEs are {number(rmse['A'])} and {number(rmse[rival])}{test}."
    if verdicts[best] == "fail":
        return best, f"Every model fails. {said}", f"Repair model {best} first. {named[best].results.next_step}"
    if best == "A":
        return best, f"No challenger is clearly better than model A. {said}", "Keep model A."
    return best, f"Model {best} is better than model A. {said}", f"Consider model {best} in place of model A."
