"""The parts of the results that describe the data and the model."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.data.cells import Labels, is_number
from regdiag.data.dates import read_times
from regdiag.data.table import Table
from regdiag.errors import InputError
from regdiag.model.backtest import backtest, benchmark_errors, errors_of, root_mean_square
from regdiag.model.covariance import MIN_DEFAULT_CLUSTERS
from regdiag.model.design import Design
from regdiag.model.estimators import DESCRIPTIONS
from regdiag.model.fit import Fit
from regdiag.model.prediction import predictor_of
from regdiag.model.profile import sorted_residuals
from regdiag.records.measurement import table
from regdiag.records.results import Backtest, Coefficient, DataSummary, ModelSummary
from regdiag.records.wording import count, number
from regdiag.stats.describe import sorted_quantiles

TIME_NAMES = r"(?i)date|datum|year|jahr|quarter|qtr|month|period|time|week|yyyy"
EQUATION_TERMS = 8


def finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def data_summary(design: Design) -> DataSummary:
    source, timeline, frame = design.specification.table, design.timeline, design.frame
    rows: list[tuple[Any, ...]] = []
    categorical = {column for atom in design.factors for column in atom.columns}
    for name in design.specification.model_kinds:
        values = design.column(name)
        if isinstance(values, Labels) or name in categorical:
            levels = values.observed().levels if isinstance(values, Labels) else np.unique(values)
            rows.append((name, count(len(levels), "category", "categories"), None, None, None, None))
        else:
            values = values[~np.isnan(values)] if np.isnan(values.sum()) else values
            rows += (
                [(name, "number", values.mean(), values.std(ddof=1), values.min(), values.max())]
                if len(values) > 1
                else []
            )
    columns = {
        "column:text": "Column",
        "kind:text": "Read as",
        "mean": "Mean",
        "sd": "Standard deviation",
        "min": "Minimum",
        "max": "Maximum",
    }
    return DataSummary(
        source=source.source,
        sha256=source.sha256(frame.columns),
        rows_read=len(frame) + frame.unplaced,
        rows_used=len(design.rows),
        rows_held_out=len(design.holdout),
        rows_dropped=design.dropped,
        reading=source.notes,
        frequency=timeline.calendar.frequency if timeline else None,
        first_period=timeline.label(timeline.stamps.argmin()) if timeline else None,
        last_period=timeline.label(timeline.stamps.argmax()) if timeline else None,
        entities=len(timeline.starts) if timeline and timeline.entities else None,
        profile=table("profile", "The model's columns, over the rows used", columns, rows),
    )


def coefficients_of(fit: Fit, signs: dict[str, str]) -> list[Coefficient]:
    blueprint = fit.design.blueprint
    terms = ["Intercept"] * fit.intercept + [term.name for term in blueprint.terms for _ in range(term.width)]
    figures = zip(fit.coefficients, fit.std_errors, fit.t_values, fit.p_values, fit.margins, strict=True)
    return [
        Coefficient(
            name=name,
            label=label,
            term=term,
            estimate=float(estimate),
            std_error=finite(error),
            t=finite(t),
            p_value=finite(p),
            ci_low=finite(estimate - margin),
            ci_high=finite(estimate + margin),
            expected_sign=signs.get(name),
        )
        for name, label, term, (estimate, error, t, p, margin) in zip(
            blueprint.names, blueprint.labels, terms, figures, strict=True
        )
    ]


def model_summary(fit: Fit, signs: dict[str, str]) -> ModelSummary:
    model, formula = fit.plan.model, fit.design.blueprint.formula
    testable = fit.k > fit.intercept and not fit.exact and not formula.curve
    f, p = (fit.joint_test(slice(int(fit.intercept), None)) if testable else None) or (None, None)
    aic, bic = fit.criteria()
    return ModelSummary(
        formula=model.formula,
        response=formula.response.label,
        equation=_equation(fit),
        estimator=model.estimator,
        covariance=fit.convention.name,
        conventions=_conventions(fit),
        n=fit.n,
        df_resid=fit.df_resid,
        r_squared=finite(fit.r_squared()),
        adj_r_squared=finite(fit.adjusted_r_squared()),
        within_r_squared=_within_r_squared(fit),
        residual_se=fit.sigma,
        rmse=math.sqrt(fit.sse / fit.n),
        log_likelihood=fit.log_likelihood,
        aic=aic,
        bic=bic,
        f_statistic=f,
        f_p_value=p,
        rho=fit.whitening.rho,
        sst=fit.ssr + fit.sse,
        ssr=fit.ssr,
        sse=fit.sse,
        df_model=fit.k - fit.centred,
        residual_quantiles=sorted_quantiles(sorted_residuals(fit), np.linspace(0, 1, 5)).tolist(),
        coefficients=coefficients_of(fit, signs),
    )


def _equation(fit: Fit) -> str:
    blueprint = fit.design.blueprint
    formula, parts = blueprint.formula, []
    if formula.curve:
        values = ", ".join(
            f"{name} = {number(b, 4)}" for name, b in zip(blueprint.names, fit.coefficients, strict=True)
        )
        return f"{formula.response.label} = {formula.curve.label}, with {values}"
    for term in blueprint.terms[:EQUATION_TERMS]:
        b = fit.coefficients[term.columns]
        single = f"{'−' if b.sum() < 0 else '+'} {number(abs(b.sum()), 4)} × {''.join(blueprint.labels[term.columns])}"
        parts.append(single if term.width == 1 else f"+ {term.label} ({term.width} coefficients)")
    parts += [f"+ {count(len(blueprint.terms) - EQUATION_TERMS, 'more term')}"] * (
        len(blueprint.terms) > EQUATION_TERMS
    )
    right = " ".join([number(fit.coefficients[0], 4)] * fit.intercept + parts).removeprefix("+ ")
    return f"{formula.response.label} = {right}"


def _conventions(fit: Fit) -> list[str]:
    model, design = fit.plan.model, fit.design
    method = DESCRIPTIONS[model.estimator]
    if design.specification.weights:
        method += f", with weights {design.specification.weights.label}"
    if fit.whitening.rho is not None:
        method += f" (ρ = {number(fit.whitening.rho)}{f' at lag {model.ar_lag}' * (model.ar_lag > 1)})"
    lines = [f"Fitted by {method}.", *fit.convention.describe(fit.df_resid)]
    if model.estimator in ("wls", "gls", "ar1"):
        lines.append("Sums of squares, residuals and the checks are on the whitened scale.")
    if not fit.centred:
        lines.append("The model has no intercept, so R² is uncentred and is not comparable with the usual one.")
    if fit.plan.data.entity and model.covariance is None and not fit.convention.robust:
        lines.append(
            f"Errors are not clustered by default, because there are fewer than {MIN_DEFAULT_CLUSTERS} entities."
        )
    return lines


def _within_r_squared(fit: Fit) -> float | None:
    """The squared correlation of actual and fitted values, each less its entity's mean."""
    timeline = fit.design.timeline
    if timeline is None or timeline.entities is None:
        return None
    sizes = np.diff(timeline.starts, append=fit.n)
    y, fitted = (x - np.repeat(np.add.reduceat(x, timeline.starts) / sizes, sizes) for x in (fit.design.y, fit.fitted))
    return finite((y @ fitted) ** 2 / (y @ y) / (fitted @ fitted)) if fitted @ fitted > 1e-20 * (y @ y) > 0 else 0.0


def backtest_summary(fit: Fit) -> Backtest | None:
    if (trial := backtest(fit)) is None:
        return None
    return Backtest(
        scheme=trial.scheme,
        description=trial.description,
        units=predictor_of(fit).inverse.target.label,
        one_step=errors_of(trial.one_step),
        dynamic=errors_of(trial.dynamic) if trial.dynamic else None,
        benchmarks={name: root_mean_square(e[np.isfinite(e)]) for name, e in benchmark_errors(fit).items()},
    )


def date_columns(source: Table) -> list[str]:
    """Columns that plainly hold dates. A bare number such as 2019 counts only under a name that suggests time."""
    found = []
    for position, name in enumerate(source.names):
        cells = source.first_cells(position).drop_null()
        first = str(cells[0].as_py()) if len(cells) else ""
        if (
            name
            and re.search(r"\d\d", first)
            and (not is_number(first) or re.search(TIME_NAMES, name))
            and _dated(cells)
        ):
            found.append(name)
    return found


def _dated(cells: pa.Array) -> bool:
    try:
        times = read_times(cells, "", None, str)
    except InputError as error:
        return "day-first" in str(error)
    return times.dated and len(np.unique(times.stamps)) > 1


def notices_of(design: Design) -> list[str]:
    """What the reader must know before trusting the rest."""
    if design.timeline is None and (dated := date_columns(design.specification.table)):
        return [
            f"The column {dated[0]} looks like dates, but no time column was named, so the checks of independence, "
            f"stability and stationarity over time were skipped. Run again with --time {dated[0]}."
        ]
    if design.timeline and design.timeline.repeats:
        return ["Times repeat and no entity was named, so the serial checks were skipped. For a panel, add --entity."]
    if design.plan.sample.train_end is not None and not len(design.holdout):
        return ["No row comes after the development sample, so there is no holdout."]
    return []
