"""Predictions for rows that the coefficients never saw."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from regdiag.data.frame import Frame
from regdiag.formula.evaluate import Scope
from regdiag.model.fit import Fit, shared
from regdiag.model.prediction import Forecast, Predictor, horizons_of, predictor_of
from regdiag.model.windows import PARTS, estimates_from, windows
from regdiag.records.results import Errors
from regdiag.records.wording import count
from regdiag.stats.linear import Moments

SEED = 0
FOLDS = 10
MAX_BACKTEST_PATH = 500
DEFAULT_PATH = 8


@dataclass(frozen=True, eq=False)
class Trial:
    """`held_out` tells a true holdout from the refits that stand in for one."""

    scheme: str
    description: str
    one_step: Forecast
    dynamic: Forecast | None
    training_mean: np.ndarray | float
    held_out: bool = False


@shared
def backtest(fit: Fit) -> Trial | None:
    if fit.exact:
        return None
    timeline = fit.design.timeline
    trial: Trial | None
    if len(fit.design.holdout):
        trial = _holdout(fit)
    elif timeline is not None and np.ptp(timeline.periods) >= 3:
        trial = _rolling_origin(fit)
    else:
        trial = _cross_validation(fit)
    return trial if trial and len(trial.one_step) else None


def _holdout(fit: Fit) -> Trial:
    predictor, frame, rows = predictor_of(fit), fit.design.frame, fit.design.holdout
    one_step = predictor.one_step(frame, rows).scored()
    description = f"{count(len(one_step), 'holdout row')}{period_span(frame, one_step.rows)}, which the fit never saw"
    if left := len(rows) - len(one_step):
        description += f" ({left:,} more could not be scored)"
    path = rows[horizons_of(frame, rows) <= MAX_BACKTEST_PATH]
    dynamic = (predictor.dynamic(frame, path).scored() if predictor.recursive else one_step) if frame.timeline else None
    return Trial("holdout", description, one_step, dynamic or None, float(_target(fit).mean()), held_out=True)


def _rolling_origin(fit: Fit) -> Trial | None:
    stretch, design, target = windows(fit), fit.design, _target(fit)
    parts, means = [], np.full(len(design.frame), np.nan)
    for origin in range(PARTS // 2, PARTS):
        rows = design.rows[stretch.rows(origin, origin + 1)]
        if len(rows) and (predictor := _refitted(fit, stretch.before[origin])):
            parts.append(_estimable(predictor.one_step(design.frame, rows)))
            means[rows] = target[stretch.order[: stretch.cuts[origin]]].mean()
    if not parts:
        return None
    one_step, dynamic = Forecast.joined(parts), None
    periods = np.unique(fit.timeline.periods[stretch.rows(PARTS * 3 // 4, PARTS)])
    last = np.flatnonzero(fit.timeline.periods >= periods[-DEFAULT_PATH:][0])
    if predictor_of(fit).recursive and (predictor := _refitted(fit, fit.moments - fit.moments_of(last))):
        dynamic = _estimable(predictor.dynamic(design.frame, design.rows[last]))
    description = (
        f"{count(len(one_step), 'row')}{period_span(design.frame, one_step.rows)}, each predicted by a refit on "
        f"earlier dates only ({count(len(parts), 'rolling origin')})"
    )
    return Trial("rolling_origin", description, one_step, dynamic or None, means[one_step.rows])


def _cross_validation(fit: Fit) -> Trial | None:
    design, target = fit.design, _target(fit)
    folds = np.random.default_rng(SEED).permutation(fit.n) % FOLDS
    parts, means = [], np.full(len(design.frame), np.nan)
    for fold in range(min(FOLDS, fit.n)):
        rows = np.flatnonzero(folds == fold)
        if predictor := _refitted(fit, fit.moments - fit.moments_of(rows)):
            parts.append(_estimable(predictor.one_step(design.frame, design.rows[rows])))
            means[design.rows[rows]] = (target.sum() - target[rows].sum()) / (fit.n - len(rows))
    if not parts:
        return None
    one_step = Forecast.joined(parts)
    description = (
        f"{count(len(one_step), 'row')}, each predicted by a refit without it ({len(parts)}-fold cross-validation)"
    )
    return Trial("cross_validation", description, one_step, None, means[one_step.rows])


def _refitted(fit: Fit, training: Moments) -> Predictor | None:
    if (refit := estimates_from(fit, training)) is None or refit.sigma == 0:
        return None
    whole = predictor_of(fit)
    equation = replace(
        whole.equation, coefficients=refit.coefficients, covariance_root=refit.root, sigma=refit.sigma, df=refit.df
    )
    return Predictor(whole.blueprint, whole.encoding, equation)


def _estimable(forecast: Forecast) -> Forecast:
    """Leave out rows that need a coefficient which the training rows could not estimate, such as a late dummy."""
    informative = forecast.novelty < 1e3
    return (forecast if informative.all() else forecast[informative]).scored()


def _target(fit: Fit) -> np.ndarray:
    return fit.design.scope.numbers(predictor_of(fit).inverse.target)


def period_span(frame: Frame, rows: np.ndarray) -> str:
    if frame.timeline is None or not len(rows):
        return ""
    stamps = frame.timeline.stamps[rows]
    first, last = (frame.timeline.label(rows[end(stamps)]) for end in (np.argmin, np.argmax))
    return f" in {first}" if first == last else f" from {first} to {last}"


def errors_of(forecast: Forecast) -> Errors:
    errors, actual = forecast.errors, forecast.actual
    one_sign = np.all(actual > 0) or np.all(actual < 0)
    return Errors(
        n=len(errors),
        rmse=root_mean_square(errors),
        mae=float(np.abs(errors).mean()),
        bias=float(errors.mean()),
        mape=float(np.abs(errors / actual).mean()) if one_sign else None,
        coverage=float(np.mean((actual >= forecast.pi_low) & (actual <= forecast.pi_high))),
    )


def root_mean_square(errors: np.ndarray) -> float:
    return float(np.sqrt(errors @ errors / len(errors)))


@shared
def benchmark_errors(fit: Fit) -> dict[str, np.ndarray]:
    """The errors of forecasts that need no model, on the rows of the one-step backtest."""
    trial, frame = backtest(fit), fit.design.frame
    assert trial is not None
    actual = trial.one_step.actual
    errors = {"the training mean": actual - trial.training_mean}
    if frame.timeline and not frame.timeline.repeats:
        scope = Scope(frame, fit.design.encoding.transforms, trial.one_step.rows)
        for lag, name in {frame.timeline.season: "the same season before", 1: "the previous value"}.items():
            error = actual - scope.numbers(predictor_of(fit).inverse.target, lag)
            errors.update({name: error} if np.isfinite(error).mean() > 0.8 else {})
    return errors
