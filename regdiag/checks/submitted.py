"""Checks of what the model's developer submitted: coefficients, and scenarios."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from msgspec import structs

from regdiag.checks.declare import check
from regdiag.errors import InputError, NotApplicable
from regdiag.model.covariance import Convention, convention_of
from regdiag.model.fit import Fit
from regdiag.model.scenarios import outside_clause, projections, shock_effects
from regdiag.model.submission import Submitted, read_submission
from regdiag.records.measurement import Measurement, table
from regdiag.records.rules import deciding
from regdiag.records.wording import count, listing, number

MAX_HAC_LAGS = 24


@check(
    "fit",
    "Replication",
    finding="The submitted model is not reproduced",
    asks="Does the refit reproduce the submitted coefficients and standard errors?",
    advice="Ask the developer for the exact data, sample and transforms that were used.",
    calibrated=deciding(fail_above=0, warn_effect=1),
    has_p=False,
    effect="standard errors that differ",
    r="all.equal(coef(m), submitted)",
)
def replication(fit: Fit) -> Measurement:
    """The number of coefficients that differ by more than their printed precision, or are absent from one side."""
    if not fit.plan.replication.path:
        raise NotApplicable("No coefficients were submitted.")
    submitted, labels = read_submission(fit.plan.replication.path, fit), fit.design.blueprint.labels
    rows: list[tuple[object, ...]] = []
    wrong, wrong_errors = [], 0
    for each in submitted:
        at, error = each.column, each.std_error
        result = "not in the model"
        if at is not None:
            same_error = error is None or error.matches(fit.std_errors[at])
            result = (
                "differs"
                if not each.estimate.matches(fit.coefficients[at])
                else "matches"
                if same_error
                else "standard error differs"
            )
            wrong_errors += not same_error
        wrong += [each.name] if result in ("differs", "not in the model") else []
        ours = (None, None) if at is None else (fit.coefficients[at], fit.std_errors[at])
        rows.append(
            (
                each.name if at is None else labels[at],
                each.estimate.value,
                ours[0],
                error and error.value,
                ours[1],
                result,
            )
        )
    for at in sorted(set(range(fit.k)) - {each.column for each in submitted}):
        wrong.append(labels[at])
        rows.append((labels[at], None, fit.coefficients[at], None, fit.std_errors[at], "not submitted"))
    summary, convention = f"all {count(len(rows), 'submitted coefficient')} are reproduced", None
    if wrong:
        summary = f"the refit does not reproduce {listing(wrong)}"
    elif wrong_errors:
        convention = _reproducing_convention(fit, submitted)
        summary = "the coefficients are reproduced, but the standard errors " + (
            f"are those of {convention}" if convention else "match no usual convention"
        )
    columns = {
        "term:text": "Term",
        "submitted:precise": "Submitted",
        "refit:precise": "Refit",
        "submitted_se:precise": "Submitted SE",
        "refit_se:precise": "Refit SE",
        "result:text": "Result",
    }
    tables = [table("replication", "Submitted and refitted coefficients", columns, rows)]
    return Measurement(len(wrong), None, wrong_errors, summary, {"convention": convention}, tables=tables)


def _reproducing_convention(fit: Fit, submitted: list[Submitted]) -> str | None:
    def under(**settings: object) -> Convention | None:
        model = structs.replace(fit.plan.model, **{"cluster": None, "hac_lags": None, **settings})
        specification = replace(fit.design.specification, plan=structs.replace(fit.plan, model=model))
        try:
            return convention_of(replace(fit.design, specification=specification))
        except InputError:
            return None

    def reproduces(errors: np.ndarray) -> bool:
        return all(each.std_error.matches(float(errors[each.column])) for each in submitted if each.std_error)

    groups = {fit.plan.data.entity, fit.plan.model.cluster, *(c for atom in fit.design.factors for c in atom.columns)}
    choices: list[tuple[str, dict[str, object]]] = [
        (f'covariance = "{name}"', {"covariance": name}) for name in ("classical", "HC0", "HC1", "HC2", "HC3")
    ]
    choices += [
        (f'covariance = "cluster" by {name}', {"covariance": "cluster", "cluster": name})
        for name in sorted(filter(None, groups))
    ]
    choices += [
        (f'covariance = "HAC" with hac_lags = {lags}', {"covariance": "HAC", "hac_lags": lags})
        for lags in range(1, MAX_HAC_LAGS + 1)
    ]
    for name, settings in choices:
        if convention := under(**settings):
            errors = replace(fit, convention=convention, memo={}, locks={}).std_errors
            if reproduces(errors):
                return name
            if convention.name in ("classical", "HAC") and reproduces(errors * np.sqrt(fit.df_resid / fit.n)):
                return f"{name}, without the factor n/(n−k)"
    return None


def scenarios(fit: Fit) -> str:
    return "" if fit.plan.scenarios.path else "No scenarios were given."


@check(
    "performance",
    "Order of severity",
    finding="The scenarios do not keep their order of severity",
    asks="Does each more severe scenario give a worse outcome?",
    advice="Check the signs of the drivers, and that the scenario paths are what they claim to be.",
    needs=[scenarios],
    calibrated=deciding(fail_above=0),
    has_p=False,
    r="a loop over predict(m, scenario)",
)
def scenario_order(fit: Fit) -> Measurement:
    """The number of scenarios in [scenarios] order whose mean projection is not worse than the one before."""
    settings, paths = fit.plan.scenarios, [each.path for each in projections(fit)]
    sign = 1 if settings.worse == "higher" else -1
    declared = [(path.name, float(np.mean(path.prediction))) for path in paths[: len(settings.order)]]
    wrong = [
        f"'{severe}' ({number(worse)}) is no worse than '{mild}' ({number(better)})"
        for (mild, better), (severe, worse) in pairwise(declared)
        if sign * (worse - better) <= 0
    ]
    rows = [
        (
            p.name,
            np.mean(p.prediction),
            sign * np.max(sign * np.array(p.prediction)),
            p.prediction[-1],
            p.pi_low[-1],
            p.pi_high[-1],
            listing(p.outside_range),
        )
        for p in paths
    ]
    columns = {
        "scenario:text": "Scenario",
        "mean": "Mean",
        "worst": "Worst",
        "final": "Final",
        "low": "Final, 95% from",
        "high": "to",
        "outside:text": "Outside the development range",
    }
    return Measurement(
        len(wrong),
        summary=f"on average {listing(wrong)}"
        if wrong
        else "the scenarios keep their declared order of severity" * (len(declared) > 1),
        tables=[table("scenarios", "Projections by scenario", columns, rows)],
        informational="" if len(declared) > 1 else "No order of severity was declared.",
    )


@check(
    "performance",
    "Scenario range",
    finding="The scenarios go beyond the development data",
    asks="Do the scenarios stay within what the model was fitted on?",
    advice="State in the review that those projections are extrapolations.",
    needs=[scenarios],
    calibrated=deciding(warn_above=0),
    has_p=False,
    r="range(x)",
)
def scenario_range(fit: Fit) -> Measurement:
    """The number of scenarios in which some predictor leaves its development range."""
    paths = [each.path for each in projections(fit)]
    outside = sum(bool(path.outside_range) for path in paths)
    summary = f"the scenarios leave the development range: {outside_clause(paths)}"
    return Measurement(outside, summary=summary if outside else "every scenario stays within the development range")


@check(
    "performance",
    "Sensitivity",
    asks="How much does a typical shock to each driver move the prediction?",
    advice="Compare the sizes with what business judgement expects.",
    needs=[scenarios],
    has_p=False,
    r="predict(m, shocked) - predict(m, base)",
)
def sensitivity(fit: Fit) -> Measurement:
    """The largest effect of a lasting rise of one standard deviation in a driver, over the last eight development
    periods. A driver that enters only as a difference rises by one standard deviation of its change.
    """
    rows = sorted(shock_effects(fit), key=lambda row: -abs(np.nan_to_num(row[3])))
    if not rows:
        raise NotApplicable("The model has no numeric driver.")
    name, size, _, final = rows[0]
    columns = {
        "driver:text": "Driver",
        "shock": "Shock",
        "first": "Effect at once",
        "final": "Effect by the last period",
    }
    return Measurement(
        abs(np.nan_to_num(final)),
        summary=f"a rise of {number(size)} in {name} moves the prediction most, by {number(final)}",
        tables=[table("shocks", "The effect of a one-standard-deviation shock", columns, rows)],
    )
