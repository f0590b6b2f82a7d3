"""Do a few rows drive the result?"""

import numpy as np
from scipy import special

from regdiag.checks.declare import check, predictors, residuals
from regdiag.errors import NotApplicable
from regdiag.model.covariance import FULL_LEVERAGE
from regdiag.model.deletion import refit_without, shifts_without_each
from regdiag.model.fit import Fit
from regdiag.records.measurement import Measurement, Table, table
from regdiag.records.rules import AT_ALPHA, Rule, deciding, supporting
from regdiag.records.wording import coefficient_change, count, listing, number, the
from regdiag.stats.describe import largest, shape
from regdiag.stats.linear import blocks, take_rows
from regdiag.stats.tails import two_sided

ADVICE = "Check these rows against their source. Correct errors; keep real events, and report the fit both ways."
MAX_NAMED_ROWS = 500


def _names(fit: Fit, rows: np.ndarray) -> str:
    return listing([*map(fit.design.label, rows[:4]), *[""] * (len(rows) - 4)])


@check(
    "influence",
    "Influential rows",
    asks="Do a few rows that disagree with the rest move the coefficients?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=deciding(warn_p=0.02, warn_effect=2, fail_p=0.005, fail_effect=3),
    textbook=supporting(),
    effect="standard errors moved",
    r="predict(lm(f, d[-rows, ]), d[rows, ], se.fit = TRUE)",
    reference="after Hadi and Simonoff (1993)",
)
def influential_rows(fit: Fit) -> Measurement:
    """Sets aside the top 5% of rows by Cook's distance and by leverage, so that they cannot mask one another, and
    takes back those that the rest predict. The statistic is the largest t of those left out. The effect is the
    largest shift in a slope, in standard errors, or the factor by which the rows inflate all standard errors.
    """
    most = min(int(np.ceil(0.05 * fit.n)), (fit.df_resid - 3) // 4)
    aside = np.union1d(largest(fit.cooks, most), largest(fit.leverage, most))
    if not len(aside):
        raise NotApplicable("There are too few rows to set any aside.")
    worst, df = 0.0, fit.df_resid
    while True:
        moments = fit.moments - fit.moments_of(aside)
        shift, root, sse = moments.solve()
        sigma = max(np.sqrt(sse / (moments.n - fit.k)), 1e-7 * fit.sigma)
        if not len(aside):
            break
        q, df = take_rows(fit.basis, aside), moments.n - fit.k
        t = np.abs(fit.residuals[aside] - q @ shift) / (sigma * np.sqrt(1 + np.sum((q @ root) ** 2, axis=1)))
        worst, outlying = float(t.max()), t > max(3, -special.stdtrit(df, 0.25 / fit.n))
        if outlying.all():
            aside = aside[np.argsort(-t)]
            break
        aside = aside[outlying]
    p = float(two_sided(worst, df))
    if not len(aside):
        return Measurement(worst, p, 0, "no row disagrees with the rest", {"count": 0}, tried=fit.n)
    slopes = slice(int(fit.intercept and fit.k > 1), None)
    moved, inflation = np.abs(fit.unmixing @ shift)[slopes], fit.sigma / sigma
    # In a long-tailed sample, trimming the tail flatters the clean fit, so the model's own errors are the yardstick.
    skew, kurtosis = shape(np.delete(fit.residuals - fit.basis @ shift, aside))
    long_tailed = abs(skew) > 0.3 or kurtosis > 0.6
    own = np.fmax(fit.std_errors, fit.sigma * np.linalg.norm(fit.unmixing, axis=1))
    yardstick = (
        own * max(1, np.sqrt(fit.n / 1000)) if long_tailed else sigma * np.linalg.norm(fit.unmixing @ root, axis=1)
    )
    shifts = moved / yardstick[slopes]
    label = fit.design.blueprint.labels[slopes][int(shifts.argmax())]
    harm = f"moves the coefficient of {label} by {number(shifts.max(), 2)} standard errors"
    if inflation > max(shifts.max(), 1.5):
        harm = f"cuts the residual standard error by a factor of {number(inflation, 2)}"
    rows = np.sort(fit.design.frame.lines[fit.design.rows[aside]])
    return Measurement(
        worst,
        p,
        max(shifts.max(), inflation if inflation > 1.5 else 0),
        f"leaving out {count(len(aside), 'row')} ({_names(fit, aside)}) {harm}",
        {"count": len(aside), "apart": not long_tailed, "rows": rows.tolist() if len(rows) <= MAX_NAMED_ROWS else []},
        tried=fit.n,
    )


@check(
    "influence",
    "Dominant row",
    asks="Does the row with most pull on the fit also disagree with the rest?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=deciding(warn_p=0.005, warn_effect=1),
    textbook=supporting(),
    effect="Cook's distance",
    r="rstudent(m)[which.max(cooks.distance(m))]",
)
def dominant_row(fit: Fit) -> Measurement:
    """The studentised residual of the row with the largest Cook's distance. A far-out predictor alone gives a
    large distance in a sound model, so the row must also be an outlier.
    """
    row = int(fit.cooks.argmax())
    t, name = abs(fit.studentised[row]), fit.design.label(row)
    summary = (
        f"one row, {name}, has a Cook's distance of {number(fit.cooks[row], 2)} "
        f"and lies {number(t, 2)} standard errors out"
    )
    line = fit.design.frame.lines[fit.design.rows[row]]
    return Measurement(t, two_sided(t, fit.df_resid - 1), fit.cooks[row], summary, {"rows": [line]})


@check(
    "influence",
    "Outliers",
    asks="Is the largest residual larger than normal errors would give?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=supporting(material=10),
    textbook=AT_ALPHA,
    effect="residual standard errors",
    r="car::outlierTest(m)",
    reference="Cook and Weisberg (1982)",
)
def outliers(fit: Fit) -> Measurement:
    """The largest absolute externally studentised residual, with a Bonferroni p-value."""
    row = int(np.abs(fit.studentised).argmax())
    t = abs(fit.studentised[row])
    summary = f"the largest residual is {number(t, 2)} standard errors, at {fit.design.label(row)}"
    return Measurement(t, min(1, fit.n * two_sided(t, fit.df_resid - 1)), t, summary, {"row": fit.design.label(row)})


@check(
    "influence",
    "Leverage",
    finding="A coefficient rests on a single row",
    asks="Is any row so unusual in its predictors that the fit must pass through it?",
    advice="Merge a one-row category with another, or confirm that the row was meant to have its own dummy.",
    calibrated=deciding(warn_above=0.999),
    has_p=False,
    r="hatvalues(m)",
)
def leverage(fit: Fit) -> Measurement:
    """The largest hat value. A row with leverage 1 is fitted exactly, and counts as 0 in the other measures."""
    row, pinned = int(fit.leverage.argmax()), np.flatnonzero(fit.leverage >= FULL_LEVERAGE)
    summary = f"the highest leverage is {number(fit.leverage[row], 2)}, at {fit.design.label(row)}"
    if len(pinned):
        summary = (
            f"the fit passes exactly through {_names(fit, pinned)} (leverage 1), "
            "so a coefficient rests on one row and cannot be checked"
        )
    high = int(np.sum(fit.leverage > 2 * fit.k / fit.n))
    return Measurement(fit.leverage[row], summary=summary, values={"count": high, "pinned": len(pinned)})


@check(
    "influence",
    "Cook's distance",
    asks="How far does the fit move when one row is left out?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=Rule(warn_above=1),
    textbook=deciding(fail_above=1),
    has_p=False,
    r="cooks.distance(m)",
    reference="Cook (1977)",
)
def cooks_distance(fit: Fit) -> Measurement:
    """The largest distance. The model is refitted without the rows above 4/n."""
    flagged, top = np.flatnonzero(fit.cooks > 4 / fit.n), largest(fit.cooks, 5)
    frame = fit.design.frame
    rows = [
        (
            fit.design.label(at),
            frame.lines[fit.design.rows[at]],
            fit.design.y[at],
            fit.fitted[at],
            fit.studentised[at],
            fit.leverage[at],
            fit.cooks[at],
        )
        for at in top
    ]
    columns = {
        "row:text": "Observation",
        "line:count": fit.design.specification.table.unit.title(),
        "actual": "Actual",
        "fitted": "Fitted",
        "studentised": "Studentised residual",
        "leverage": "Leverage",
        "distance": "Cook's distance",
    }
    return Measurement(
        fit.cooks[top[0]],
        summary=f"the largest Cook's distance is {number(fit.cooks[top[0]], 2)}, at {fit.design.label(top[0])}",
        values={"count": len(flagged)},
        tables=[table("rows", "The most influential rows", columns, rows), *_side_by_side(fit, flagged)],
    )


def _side_by_side(fit: Fit, flagged: np.ndarray) -> list[Table]:
    if not len(flagged) or (refit := refit_without(fit, flagged)) is None:
        return []
    pairs = zip(
        fit.design.blueprint.labels, fit.coefficients, refit.coefficients, fit.p_values, refit.p_values, strict=True
    )
    rows = [(*pair, coefficient_change(*pair[1:]) or "none") for pair in pairs]
    changed = [row for row in rows if row[-1] != "none"]
    verdict = (
        f"Sign or significance changes for {listing(row[0] for row in changed)}."
        if changed
        else "No sign or significance changes."
    )
    note = (
        f"{verdict} Rows: {fit.n:,} and {refit.n:,}. "
        f"R²: {number(fit.r_squared())} and {number(round(refit.r_squared, 9))}. "
        f"Residual standard error: {number(fit.sigma)} and {number(refit.sigma)}."
    )
    note += f" These are 20 of {len(rows):,} coefficients, those that change first." * (len(rows) > 20)
    columns = {
        "term:text": "Term",
        "with": "All rows",
        "without": "Without them",
        "p_with:p": "p, all rows",
        "p_without:p": "p, without",
        "change:text": "Change",
    }
    title = f"Refitted without {the(len(flagged), 'row')} with Cook's distance above 4/n"
    return [
        table(
            "refit",
            title,
            columns,
            rows if len(rows) <= 20 else sorted(rows, key=lambda row: row[-1] == "none")[:20],
            note,
        )
    ]


@check(
    "influence",
    "DFFITS",
    asks="How far does a row move its own fitted value?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=Rule(warn_above=2),
    has_p=False,
    r="dffits(m)",
    reference="Belsley, Kuh and Welsch (1980)",
)
def dffits(fit: Fit) -> Measurement:
    """The largest absolute value, in standard errors."""
    sizes = np.abs(fit.studentised) * np.sqrt(fit.leverage / fit.room)
    at = fit.design.label(sizes.argmax())
    return Measurement(
        sizes.max(), summary=f"the fitted value at {at} moves {number(sizes.max(), 2)} standard errors without it"
    )


@check(
    "influence",
    "DFBETAS",
    asks="How far does one row move any coefficient?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=Rule(warn_above=1),
    has_p=False,
    r="dfbetas(m)",
    reference="Belsley, Kuh and Welsch (1980)",
)
def dfbetas(fit: Fit) -> Measurement:
    """The largest absolute value over all rows and coefficients, in standard errors."""
    directions = fit.unmixing / np.linalg.norm(fit.unmixing, axis=1)[:, None]
    pulls = np.concatenate([np.abs(directions @ fit.basis[block].T).max(axis=0) for block in blocks(fit.n, fit.k)])
    sizes = pulls * np.abs(fit.studentised) / np.sqrt(fit.room)
    row = int(sizes.argmax())
    label = fit.design.blueprint.labels[int(np.abs(directions @ fit.basis[row]).argmax())]
    summary = (
        f"the coefficient of {label} moves {number(sizes[row], 2)} standard errors without {fit.design.label(row)}"
    )
    return Measurement(sizes[row], summary=summary)


@check(
    "influence",
    "Leaving out each entity",
    asks="Does one entity of a panel drive a coefficient?",
    advice="Report the fit without that entity, and consider whether it belongs with the others.",
    needs=[residuals, predictors],
    calibrated=Rule(warn_above=2),
    has_p=False,
    r="update(m, subset = entity != e)",
)
def entity_influence(fit: Fit) -> Measurement:
    """The largest shift in a slope when one entity is left out, in that slope's standard errors."""
    timeline, entity = fit.design.timeline, fit.plan.data.entity
    if timeline is None or timeline.entities is None or len(timeline.starts) < 3:
        raise NotApplicable("The data is not a panel of three or more entities.")
    terms = [term for term in fit.design.blueprint.terms if not any(entity in atom.columns for atom in term.atoms)]
    slopes = np.array([at for term in terms for at in range(fit.k)[term.columns]], dtype=int)
    if not len(slopes):
        raise NotApplicable("The model has no slope that the entities share.")
    shifts = shifts_without_each(fit, timeline.starts)[:, slopes]
    sizes = np.abs(shifts) / fit.std_errors[slopes]
    rows = []
    for at in largest(sizes.max(axis=1), 12):
        slope = int(sizes[at].argmax())
        before, name = fit.coefficients[slopes[slope]], timeline.entities.text(timeline.starts[at])
        rows.append(
            (name, fit.design.blueprint.labels[slopes[slope]], before, before + shifts[at, slope], sizes[at, slope])
        )
    name, label, before, after, size = rows[0]
    columns = {
        "entity:text": "Left out",
        "term:text": "Term most moved",
        "with": "All entities",
        "without": "Without it",
        "shift": "Shift in standard errors",
    }
    return Measurement(
        size,
        summary=f"without {name}, the coefficient of {label} goes from {number(before)} to {number(after)}",
        tables=[
            table(
                "entities",
                "The effect of leaving out each entity",
                columns,
                rows,
                f"The largest {len(rows)} of {len(sizes):,}." * (len(rows) < len(sizes)),
            )
        ],
    )
