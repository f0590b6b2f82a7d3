"""Measurements of a set of predictions, shared by backtests and monitoring."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from regdiag.data.frame import Frame
from regdiag.errors import NotApplicable
from regdiag.model.backtest import errors_of, root_mean_square
from regdiag.model.continuation import overshoot, predictor_values
from regdiag.model.prediction import Forecast, Predictor
from regdiag.model.refitting import Shift
from regdiag.records.frozen import Distribution
from regdiag.records.measurement import Measurement, table
from regdiag.records.wording import listing, number, percent
from regdiag.stats.tails import f_tail, two_sided

PSI_ROWS = 200


@dataclass(frozen=True)
class Scored:
    predictor: Predictor
    frame: Frame
    forecast: Forecast

    @property
    def units(self) -> str:
        return self.predictor.inverse.target.label


def error_size(scored: Scored, kurtosis: float = 0.0) -> Measurement:
    """The statistic is the RMSE. Heavy tails make a mean square noisier, so they cost degrees of freedom."""
    z, rmse = scored.forecast.surprise, root_mean_square(scored.forecast.errors)
    ratio, tails = root_mean_square(z), 1 + max(kurtosis, 0) / 2
    df = scored.predictor.equation.df
    p = f_tail(ratio**2, len(z) / tails, df and df / tails)
    summary = (
        f"errors in {scored.units} on unseen rows have an RMSE of {number(rmse)}, "
        f"{number(ratio, 2)} times what the fit leads one to expect"
    )
    return Measurement(rmse, p, ratio, summary, {"n": len(z)})


def error_bias(scored: Scored, common_variance: float) -> Measurement:
    """`common_variance` is what the coefficients' own error adds to the variance of the mean."""
    z, bias = scored.forecast.surprise, float(scored.forecast.errors.mean())
    t = z.mean() / np.sqrt(1 / len(z) + common_variance)
    summary = f"the model {'under' if bias > 0 else 'over'}-predicts {scored.units} by {number(abs(bias))} on average"
    return Measurement(
        bias, two_sided(t, scored.predictor.equation.df), abs(z.mean()), summary, {"t": t}, limited=abs(bias)
    )


def coverage(scored: Scored) -> Measurement:
    n, share = len(scored.forecast), errors_of(scored.forecast).coverage
    outside = round(n * (1 - share))
    p = special.bdtrc(outside - 1, n, 0.05) if outside else 1.0
    summary = f"the 95% prediction intervals miss {outside:,} of {n:,} outcomes"
    return Measurement(share, p, 1 - share, summary, {"outside": outside})


def drift(predictor: Predictor, ranges: dict[str, Distribution], frame: Frame, rows: np.ndarray) -> Measurement:
    found = []
    for label, x, seen in predictor_values(predictor, ranges, frame, rows):
        x = x[np.isfinite(x)]
        if len(x):
            shares = (np.bincount(np.searchsorted(seen.cuts, x), minlength=len(seen.shares)) + 0.5) / (
                len(x) + len(seen.shares) / 2
            )
            psi = np.sum((shares - seen.shares) * np.log(shares / seen.shares)) if len(x) >= PSI_ROWS else None
            shift = (x.mean() - seen.mean) / (seen.sd or 1)
            found.append((label, seen.mean, x.mean(), shift, psi, np.mean(overshoot(x, seen) > 0)))
    if not found:
        raise NotApplicable("The model has no numeric predictor.")
    found.sort(key=lambda row: -(abs(row[3]) if row[4] is None else row[4]))
    label, _, _, shift, psi, _ = found[0]
    columns = {
        "predictor:text": "Predictor",
        "before": "Development mean",
        "after": "New mean",
        "shift": "Shift in standard deviations",
        "psi": "PSI",
        "outside:percent": "Outside range",
    }
    summary = f"the mean of {label} has moved by {number(shift, 2)} standard deviations"
    return Measurement(
        max(abs(row[3]) for row in found),
        effect=psi,
        summary=summary if psi is None else f"{summary} (PSI {number(psi, 2)})",
        tables=[
            table(
                "drift", "Drift of the predictors", columns, found[:12], f"PSI needs {PSI_ROWS} rows." * (psi is None)
            )
        ],
    )


def extrapolated(predictor: Predictor, ranges: dict[str, Distribution], frame: Frame, rows: np.ndarray) -> Measurement:
    beyond = {label: overshoot(x, seen) for label, x, seen in predictor_values(predictor, ranges, frame, rows)}
    if not beyond:
        raise NotApplicable("The model has no numeric predictor.")
    share, furthest = np.any(list(beyond.values()), axis=0).mean(), max(each.max() for each in beyond.values())
    names = listing(label for label, each in beyond.items() if each.any())
    summary = (
        f"in {percent(share)} of the rows, {names} left the development range, "
        f"by up to {number(furthest, 2)} standard deviations"
    )
    return Measurement(
        furthest,
        summary=summary if share else "every predictor stayed within its development range",
        values={"share": share},
    )


def refit_movement(shift: Shift) -> Measurement:
    sizes = np.nan_to_num(np.abs(shift.pooled - shift.before) / shift.std_errors, posinf=0)
    alone = [None] * len(sizes) if shift.alone is None else shift.alone
    rows = [
        (shift.labels[at], shift.before[at], shift.pooled[at], sizes[at], alone[at]) for at in np.argsort(-sizes)[:12]
    ]
    columns = {
        "term:text": "Term",
        "before": "Development",
        "pooled": "With the new rows",
        "shift": "Shift in standard errors",
        "alone": "New rows alone",
    }
    label, before, after, size, _ = rows[0]
    return Measurement(
        size,
        summary=f"a refit moves the coefficient of {label} from {number(before)} to {number(after)}",
        tables=[table("refit", "Coefficients with the new rows", columns, rows)],
    )


def why_unscored(predictor: Predictor, frame: Frame, rows: np.ndarray) -> str:
    unseen = [f"{label} is the unseen '{level}'" for label, level, _ in predictor.unseen(frame, rows)]
    return listing(unseen) or "a predictor is missing or undefined"
