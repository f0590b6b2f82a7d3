"""Does a frozen model still predict the rows that came after it?"""

import numpy as np

from regdiag.checks import forecasts
from regdiag.checks.declare import check
from regdiag.checks.forecasts import Scored
from regdiag.errors import NotApplicable
from regdiag.model.backtest import period_span
from regdiag.model.refitting import coefficient_shift
from regdiag.model.watch import Watch
from regdiag.records.measurement import Measurement
from regdiag.records.rules import Rule, deciding
from regdiag.records.wording import count, listing

ADVICE = "Find what has changed, and revalidate or redevelop the model."


def outcomes(watch: Watch) -> str:
    return "" if len(watch.window) else "No new row has a known outcome."


def new_predictors(watch: Watch) -> str:
    return "" if len(watch.recent) else "There are no new rows."


def _scored(watch: Watch) -> Scored:
    return Scored(watch.predictor, watch.frame, watch.window)


@check(
    "data",
    "New rows",
    finding="There are no new rows to judge",
    asks="Has the file any row after the development sample whose outcome is known?",
    advice="Check that the job that refreshes the file ran.",
    calibrated=deciding(warn_below=1),
    has_p=False,
    r="sum(time > end & !is.na(y))",
)
def new_rows(watch: Watch) -> Measurement:
    """The number of new rows scored. Rows with a prediction but no outcome yet are pending."""
    scored = watch.forecast.scored()
    pending = int(np.sum(np.isnan(watch.forecast.actual)))
    summary = (
        f"there {'is' if len(scored) == 1 else 'are'} {count(len(scored), 'new row')}"
        f"{period_span(watch.frame, scored.rows)}"
    )
    summary = summary if len(scored) else "there are no new rows with a known outcome"
    return Measurement(
        len(scored), summary=summary + f", and {pending:,} pending" * bool(pending), values={"pending": pending}
    )


@check(
    "data",
    "Unscored rows",
    finding="Some new rows could not be predicted",
    asks="Could every new row with an outcome be predicted?",
    advice="Fill in the missing predictors, or map new categories to known ones.",
    needs=[new_predictors],
    calibrated=deciding(warn_above=0.05),
    has_p=False,
    r="mean(is.na(predict(m, new)))",
)
def unscored_rows(watch: Watch) -> Measurement:
    """The share of recent rows with an outcome but no prediction: a predictor is missing, undefined or unseen."""
    recent = watch.forecast[np.isin(watch.forecast.rows, watch.recent) & ~np.isnan(watch.forecast.actual)]
    lost = len(recent) - len(recent.scored())
    summary = f"no prediction could be made for {count(lost, 'recent row')}: "
    summary += forecasts.why_unscored(watch.predictor, watch.frame, watch.recent)
    return Measurement(lost / max(len(recent), 1), summary=summary if lost else "every recent row could be predicted")


@check(
    "data",
    "Revised history",
    finding="The history has been revised",
    asks="Are the development rows still as they were when the model was frozen?",
    advice="Find out why the history changed. If the revision stands, revalidate on the new figures.",
    calibrated=deciding(warn_above=0),
    has_p=False,
    r="all.equal(old, new)",
)
def revised_history(watch: Watch) -> Measurement:
    """The number of stretches of development rows whose values differ, among those that the file covers."""
    if not watch.history_compared:
        raise NotApplicable("The file holds none of the development rows.")
    where = listing(f"{listing(columns)} in {when}" for when, columns in watch.revisions)
    summary = f"history has been revised: {where}" if watch.revisions else "the development rows are unchanged"
    return Measurement(len(watch.revisions), summary=summary)


@check(
    "data",
    "Stale file",
    finding="The data file is stale",
    asks="Does the data reach up to the present?",
    advice="Check that the job that refreshes the file ran. For a run about the past, give --as-of.",
    calibrated=deciding(warn_above=1),
    has_p=False,
    r="as_of - max(time)",
)
def stale_data(watch: Watch) -> Measurement:
    """Days from the end of the last period with an outcome to the run date. Limits apply to its ratio to
    [monitor] max_age_days, which by default is two periods, and at least a week.
    """
    if watch.age is None:
        raise NotApplicable("The model's time column holds no dates.")
    days, allowed, period = watch.age
    summary = f"the last outcome is for {period}, {count(days, 'day')} before the run date"
    stale = f"the file is stale: {summary}, where {allowed:,} are allowed"
    return Measurement(days, summary=stale if days > allowed else summary, limited=days / max(allowed, 0.5))


@check(
    "performance",
    "Recent bias",
    asks="Has the model been predicting too high or too low?",
    advice=ADVICE,
    needs=[outcomes],
    calibrated=deciding(warn_p=0.05, warn_effect=0.25, fail_p=0.005, fail_effect=0.5),
    effect="bias, in standard errors of one prediction",
    r="mean(y - predict(m, new))",
)
def recent_bias(watch: Watch) -> Measurement:
    """The mean one-step error over the window, with a t test that allows for the error in the coefficients."""
    return forecasts.error_bias(_scored(watch), watch.predictor.common_variance(watch.frame, watch.window.rows))


@check(
    "performance",
    "Recent error",
    asks="Are the errors larger than they were in development?",
    advice=ADVICE,
    needs=[outcomes],
    calibrated=deciding(warn_p=0.02, warn_effect=1.25, fail_p=0.005, fail_effect=1.5),
    effect="times the expected error",
    r="sqrt(mean((y - predict(m, new))^2))",
)
def recent_error(watch: Watch) -> Measurement:
    """The one-step RMSE over the window, with an F test against the development variance."""
    return forecasts.error_size(_scored(watch), watch.model.excess_kurtosis)


@check(
    "performance",
    "Interval breaches",
    asks="Are outcomes falling outside their 95% intervals too often?",
    advice=ADVICE,
    needs=[outcomes],
    calibrated=deciding(warn_p=0.01, warn_effect=0.1),
    effect="share outside",
    r='predict(m, new, interval = "prediction")',
)
def interval_breaches(watch: Watch) -> Measurement:
    """The share of the window inside its intervals, with a one-sided binomial test."""
    return forecasts.coverage(_scored(watch))


@check(
    "stability",
    "Recent drift",
    finding="The predictors have drifted",
    asks="Have the predictors moved away from their development values?",
    advice="Confirm that the model is still being used on the population that it was built for.",
    needs=[new_predictors],
    calibrated=deciding(warn_above=3, warn_effect=0.25),
    has_p=False,
    effect="PSI",
    r="sum((new - old) * log(new / old)) over deciles",
)
def recent_drift(watch: Watch) -> Measurement:
    """The largest shift in a mean over the window, in development standard deviations; from 200 rows, also PSI."""
    return forecasts.drift(watch.predictor, watch.model.ranges, watch.frame, watch.recent)


@check(
    "stability",
    "Extrapolation",
    finding="The model is being used outside its range",
    asks="Is the model being used outside the range that it was fitted on?",
    advice="Treat those predictions with caution, and consider redeveloping with the new rows.",
    needs=[new_predictors],
    calibrated=deciding(warn_above=2),
    has_p=False,
    r="range(x)",
)
def extrapolation(watch: Watch) -> Measurement:
    """How far the furthest recent predictor lies beyond its development range, in standard deviations."""
    return forecasts.extrapolated(watch.predictor, watch.model.ranges, watch.frame, watch.recent)


@check(
    "stability",
    "Refit",
    finding="A refit would move the coefficients",
    asks="How far would the coefficients move if the model were refitted today?",
    advice=ADVICE,
    needs=[outcomes],
    calibrated=Rule(role="decides", warn_above=3),
    has_p=False,
    r="lm(f, rbind(development, new))",
)
def refit_shift(watch: Watch) -> Measurement:
    """The largest shift, in development standard errors, when all the new rows are added to the fit."""
    root, rows = np.array(watch.model.design_root), watch.forecast.scored().rows
    return forecasts.refit_movement(coefficient_shift(watch.predictor, root, watch.frame, rows))
