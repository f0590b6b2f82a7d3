"""Does the model predict rows that it has not seen?"""

import numpy as np
from msgspec.structs import replace

from regdiag.checks import forecasts
from regdiag.checks.declare import check, dates, predictors, residuals
from regdiag.checks.forecasts import Scored
from regdiag.data.table import as_labels
from regdiag.errors import NotApplicable
from regdiag.formula.evaluate import Scope
from regdiag.model.backtest import Trial, backtest, benchmark_errors, errors_of, root_mean_square
from regdiag.model.fit import Fit
from regdiag.model.prediction import Forecast, horizons_of, predictor_of
from regdiag.model.profile import distributions
from regdiag.model.refitting import coefficient_shift
from regdiag.model.windows import coefficient_paths
from regdiag.records.measurement import Measurement, Table, table
from regdiag.records.rules import Rule, deciding, supporting
from regdiag.records.wording import count, listing, number, percent
from regdiag.stats.describe import Bins, shape
from regdiag.stats.tails import two_sided

ADVICE = "Find what changed after the development period, and redevelop or apply an overlay until it is modelled."
NO_HOLDOUT = "No holdout was declared in [sample]."
IN_SAMPLE = "Without a holdout, refits on part of the sample stand in for one."


def backtested(fit: Fit) -> str:
    return residuals(fit) or ("" if backtest(fit) else "No rows could be held back and predicted.")


def holdout(fit: Fit) -> str:
    return backtested(fit) or ("" if _trial(fit).held_out else NO_HOLDOUT)


def _trial(fit: Fit) -> Trial:
    trial = backtest(fit)
    assert trial is not None
    return trial


def _scored(fit: Fit) -> Scored:
    return Scored(predictor_of(fit), fit.design.frame, _trial(fit).one_step)


def _unless_held_out(fit: Fit, measurement: Measurement) -> Measurement:
    """The same rows have already answered to every other area, so here they count for less."""
    if _trial(fit).held_out:
        return measurement
    return replace(measurement, doubt=IN_SAMPLE, tried=10, values={**measurement.values, "in_sample": True})


@check(
    "performance",
    "Forecast error",
    asks="Are errors on unseen rows as small as the fit leads one to expect?",
    advice=ADVICE,
    needs=[backtested],
    calibrated=deciding(warn_p=0.02, warn_effect=1.25, fail_p=0.005, fail_effect=1.5),
    effect="times the expected error",
    r="sqrt(mean((y - predict(m, new))^2))",
)
def forecast_error(fit: Fit) -> Measurement:
    """The one-step RMSE, in the units of the response's column. The F test compares the errors with their own
    prediction variances, so a short holdout is given its due. Without a holdout it can only warn.
    """
    measurement = forecasts.error_size(_scored(fit), shape(fit.residuals)[1])
    return _unless_held_out(fit, replace(measurement, tables=_calibration(fit, _trial(fit).one_step)))


def _calibration(fit: Fit, forecast: Forecast) -> list[Table]:
    def by(id: str, title: str, heading: str, codes: np.ndarray, names: list[str]) -> Table:
        counts = np.bincount(codes, minlength=len(names))
        actual, predicted, squares = (
            np.bincount(codes, values, len(names)) / counts
            for values in (forecast.actual, forecast.prediction, forecast.errors**2)
        )
        rows = list(zip(names, counts, actual, predicted, actual - predicted, np.sqrt(squares), strict=True))
        columns = {
            "group:text": heading,
            "n:count": "Rows",
            "actual": "Actual",
            "predicted": "Predicted",
            "bias": "Bias",
            "rmse": "RMSE",
        }
        return table(id, title, columns, [row for row in rows if row[1]])

    tables = []
    if len(forecast) >= 30 and (bins := Bins.of(forecast.prediction)).coarse(10).max() > 1:
        names = [str(tenth + 1) for tenth in range(10)]
        tables.append(
            by("deciles", "Actual and predicted, by decile of prediction", "Decile", bins.coarse(10)[bins.codes], names)
        )
    factors = [
        atom.operands[0].label if atom.calls("C") else atom.label
        for atom, labels in fit.design.factors.items()
        if len(labels.levels) <= 12
    ]
    for name in fit.plan.data.segments or [name for name in factors if name in fit.design.frame.columns][:2]:
        groups = as_labels(fit.design.frame.columns[name][forecast.rows])
        tables.append(
            by(
                f"segment {name}",
                f"Actual and predicted, by {name}",
                name,
                groups.codes + 1,
                ["(missing)", *groups.levels],
            )
        )
    return tables


@check(
    "performance",
    "Holdout rows scored",
    finding="Part of the holdout could not be tested",
    asks="Could the holdout rows be predicted and compared with an outcome?",
    advice="Fill in the missing values, map new categories to known ones, or end the holdout earlier.",
    needs=[residuals],
    calibrated=deciding(warn_above=0.1, fail_above=0.5),
    has_p=False,
    r="mean(is.na(predict(m, new)))",
)
def holdout_scored(fit: Fit) -> Measurement:
    """The share of holdout rows with an outcome but no prediction; 1 if none has an outcome."""
    design, predictor = fit.design, predictor_of(fit)
    if not len(design.holdout):
        raise NotApplicable(NO_HOLDOUT)
    outcomes = int(
        np.isfinite(
            Scope(design.frame, design.encoding.transforms, design.holdout).numbers(predictor.inverse.target)
        ).sum()
    )
    lost = outcomes - (len(trial.one_step) if (trial := backtest(fit)) else 0)
    summary = f"no prediction could be made for {lost:,} of {count(outcomes, 'holdout row')}: "
    summary += forecasts.why_unscored(predictor, design.frame, design.holdout)
    if not outcomes:
        return Measurement(1, summary="no holdout row has an outcome")
    return Measurement(lost / outcomes, summary=summary if lost else "every holdout row with an outcome was scored")


@check(
    "performance",
    "Forecast bias",
    asks="Does the model predict too high or too low on unseen rows?",
    advice=ADVICE,
    needs=[backtested],
    calibrated=deciding(warn_p=0.02, warn_effect=0.25, fail_p=0.005, fail_effect=0.5),
    effect="bias, in standard errors of one prediction",
    r="mean(y - predict(m, new))",
)
def forecast_bias(fit: Fit) -> Measurement:
    """The mean of actual minus predicted, with a t test that allows for the error in the coefficients. Limits apply
    to its absolute value. Without a holdout it can only warn.
    """
    scored = _scored(fit)
    common = scored.predictor.common_variance(scored.frame, scored.forecast.rows) if _trial(fit).held_out else 0
    return _unless_held_out(fit, forecasts.error_bias(scored, common))


@check(
    "performance",
    "Projection error",
    asks="When the model feeds on its own predictions, does the outcome stay inside its band?",
    advice=ADVICE,
    needs=[backtested],
    calibrated=deciding(warn_p=0.05, warn_effect=1, fail_p=0.01, fail_effect=2),
    effect="final miss, in one-step standard errors",
    r="a loop over predict(m, new)",
)
def dynamic_error(fit: Fit) -> Measurement:
    """The RMSE of the dynamic backtest. The t test is of the miss in its last period, against a band that holds the
    accumulated errors and the uncertainty of the coefficients. Without a holdout it can only warn.
    """
    trial, predictor, frame = _trial(fit), predictor_of(fit), fit.design.frame
    if trial.dynamic is None or frame.timeline is None or not predictor.recursive:
        raise NotApplicable("The model does not use earlier values of the response, so it is the one-step backtest.")
    path, timeline = trial.dynamic, frame.timeline
    end = path[timeline.periods[path.rows] == timeline.periods[path.rows].max()]
    # The entities of a panel share the coefficients' error, so that part of the variance does not average out.
    common = np.mean(end.novelty / np.hypot(1, end.novelty)) ** 2
    t = end.surprise.mean() / np.sqrt(common + (1 - common) / len(end))
    typical = np.median(trial.one_step.pi_high - trial.one_step.pi_low) / 4
    origin = timeline.periods < timeline.periods[path.rows].min()
    start, finish = timeline.label(np.where(origin, timeline.stamps, -np.inf).argmax()), timeline.label(end.rows[0])
    units = f"{'average ' * (len(end) > 1)}{predictor.inverse.target.label}"
    projected, actual = end.prediction.mean(), end.actual.mean()
    digits = 2 if abs(projected - actual) > 0.1 * abs(actual) else 4
    horizons = horizons_of(frame, path.rows)
    steps = {horizon: path[horizons == horizon] for horizon in np.unique(np.linspace(1, horizons.max(), 12).round())}
    rows = [
        (int(h), len(at), at.actual.mean(), at.prediction.mean(), at.errors.mean(), root_mean_square(at.errors))
        for h, at in steps.items()
    ]
    columns = {
        "horizon:count": "Periods ahead",
        "n:count": "Rows",
        "actual": "Actual",
        "predicted": "Projected",
        "bias": "Error",
        "rmse": "RMSE",
    }
    measurement = Measurement(
        root_mean_square(path.errors),
        two_sided(t, fit.df),
        abs(actual - projected) / typical,
        f"from {start} the model projects {units} of {number(projected, digits)} for {finish}; "
        f"the outcome was {number(actual, digits)}",
        {"projected": projected, "actual": actual, "period": finish},
        tables=[table("horizons", "Dynamic error by horizon", columns, rows)],
    )
    return _unless_held_out(fit, measurement)


@check(
    "performance",
    "Interval coverage",
    asks="Do the 95% prediction intervals hold 95% of unseen outcomes?",
    advice="Do not rely on the intervals. Look at the variance and normality findings for the cause.",
    needs=[backtested],
    calibrated=supporting(material=0.12),
    effect="share outside",
    r='predict(m, new, interval = "prediction")',
)
def interval_coverage(fit: Fit) -> Measurement:
    """The share of outcomes inside their one-step interval, with a one-sided binomial test."""
    return _unless_held_out(fit, forecasts.coverage(_scored(fit)))


@check(
    "performance",
    "Percentage error",
    asks="How large are the errors relative to the outcome?",
    advice="Set fail_above to the limit in your policy, such as 0.1 for 10%.",
    needs=[backtested],
    has_p=False,
    r="mean(abs(1 - predict(m, new) / y))",
)
def forecast_mape(fit: Fit) -> Measurement:
    """The mean absolute percentage error of the one-step backtest, as a fraction."""
    if (mape := errors_of(_trial(fit).one_step).mape) is None:
        raise NotApplicable("The outcome reaches or crosses zero, so percentage errors are undefined.")
    return Measurement(mape, summary=f"predictions miss by {percent(mape)} on average")


@check(
    "performance",
    "Naive benchmarks",
    asks="Does the model beat forecasts that need no model?",
    advice="If the model is meant for prediction, a benchmark that beats it is the better model.",
    needs=[backtested],
    calibrated=Rule(warn_above=1),
    has_p=False,
    r="forecast::accuracy",
)
def naive_benchmark(fit: Fit) -> Measurement:
    """The model's one-step RMSE over that of the best of the training mean, the previous value and the same season
    before, on the same rows.
    """
    own, rows = _trial(fit).one_step.errors, []
    for name, errors in benchmark_errors(fit).items():
        known = np.isfinite(errors)
        theirs = root_mean_square(errors[known])
        rows.append((name, theirs, root_mean_square(own[known]) / max(theirs, 1e-12 * fit.sigma)))
    name, _, ratio = max(rows, key=lambda row: row[2])
    columns = {"benchmark:text": "Predicting", "rmse": "RMSE", "ratio": "Model's RMSE over it"}
    return Measurement(
        ratio,
        summary=f"the model's error is {number(ratio, 2)} times that of predicting {name}",
        tables=[table("benchmarks", "Naive benchmarks", columns, rows)],
    )


@check(
    "performance",
    "PRESS",
    asks="How well is each row predicted when it is left out?",
    advice="A predicted R² far below R² means overfitting, or a few influential rows.",
    needs=[residuals],
    has_p=False,
    effect="fall from R² to predicted R²",
    calibrated=Rule(warn_effect=0.2),
    r='sum(rstandard(m, type = "predictive")^2)',
    reference="Allen (1974)",
)
def press(fit: Fit) -> Measurement:
    """The leave-one-out sum of squares."""
    total = float(np.sum((fit.residuals / fit.room) ** 2))
    predicted = fit.r_squared(total)
    summary = f"leave-one-out R² is {number(predicted)}, against {number(fit.r_squared())} in sample"
    return Measurement(total, None, max(fit.r_squared() - predicted, 0), summary, {"predicted_r_squared": predicted})


@check(
    "performance",
    "Sign changes over time",
    asks="Does any coefficient take both signs in rolling windows?",
    advice="A driver whose effect reverses is not a stable basis for projections.",
    needs=[residuals, dates, predictors],
    calibrated=Rule(warn_above=0),
    has_p=False,
    r="lm on each window",
)
def sign_stability(fit: Fit) -> Measurement:
    """The number of significant slopes that take the opposite sign in some window of 40% of the rows."""
    if "rolling" not in coefficient_paths(fit):
        raise NotApplicable("The sample is too short for rolling windows.")
    _, paths, _ = coefficient_paths(fit)["rolling"]
    reversed_in = np.sum(paths * fit.coefficients < 0, axis=0) * (fit.p_values < 0.05)
    names = [fit.design.blueprint.labels[at] for at in np.flatnonzero(reversed_in) if at >= fit.intercept]
    summary = (
        f"the sign reverses in some window for {listing(names)}"
        if names
        else "no significant slope changes sign over time"
    )
    return Measurement(len(names), summary=summary, values={"terms": names})


@check(
    "performance",
    "Coefficients with the holdout",
    asks="Would the holdout rows change the coefficients?",
    advice=ADVICE,
    needs=[holdout],
    calibrated=Rule(warn_above=2),
    has_p=False,
    r="lm(f, rbind(development, holdout))",
)
def coefficient_drift(fit: Fit) -> Measurement:
    """The largest shift, in development standard errors, when the holdout rows are added to the fit. The table also
    has the holdout's own coefficients where it is long enough.
    """
    return forecasts.refit_movement(
        coefficient_shift(predictor_of(fit), fit.unmixing, fit.design.frame, _trial(fit).one_step.rows)
    )


@check(
    "performance",
    "Drift of the predictors",
    asks="Do the holdout's predictors look like the development ones?",
    advice="Expect larger errors where the model is used outside what it was fitted on.",
    needs=[holdout],
    calibrated=Rule(warn_above=2, warn_effect=0.25),
    has_p=False,
    effect="PSI",
    r="sum((new - old) * log(new / old)) over deciles",
)
def predictor_drift(fit: Fit) -> Measurement:
    """The largest shift in a mean, in development standard deviations; from 200 rows, also the largest PSI."""
    return forecasts.drift(predictor_of(fit), distributions(fit), fit.design.frame, _trial(fit).one_step.rows)
