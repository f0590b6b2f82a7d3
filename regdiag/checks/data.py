"""Is the data fit for the purpose?"""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regdiag.checks.declare import check, dates
from regdiag.data.calendar import YEAR, period_length, span_of
from regdiag.data.cells import Labels, Values, is_missing
from regdiag.data.table import whole_array
from regdiag.errors import NotApplicable
from regdiag.model.fit import Fit
from regdiag.model.profile import binned
from regdiag.records.measurement import Measurement, table
from regdiag.records.rules import Rule, deciding
from regdiag.records.wording import count, exact, listing, percent

SENTINELS = {sign * float(digit * length) for sign in (1, -1) for digit in "789" for length in range(3, 11)}
SENTINELS |= {99.0, -99.0, -9.0, -1.0, 998.0, 9998.0, 99998.0, -998.0, -9998.0, -99.9, -99.99, 999.9, -999.9, -999.99}


@check(
    "data",
    "Missing values",
    finding="Many rows were lost to missing values",
    asks="How many development rows were lost to missing values?",
    advice="Find out why the values are missing. If the cause is related to the response, the estimates are biased.",
    calibrated=deciding(warn_above=0.2),
    has_p=False,
    r="mean(!complete.cases(d))",
)
def missing_values(fit: Fit) -> Measurement:
    """Rows dropped for a missing value, as a share of those rows and the rows used. Rows lost to lags do not count."""
    design = fit.design
    lost = sum(rows for reason, rows in design.dropped.items() if reason.startswith(("missing", "no time")))
    share = lost / (lost + fit.n)
    holes = {name: int(is_missing(design.frame.columns[name]).sum()) for name in design.specification.model_kinds}
    rows = [(name, n, design.frame.coded_missing.get(name, 0), n / len(design.frame)) for name, n in holes.items() if n]
    columns = {
        "column:text": "Column",
        "missing:count": "Missing",
        "coded:count": "Of which declared codes",
        "share:percent": "Share of rows",
    }
    return Measurement(
        share,
        summary=f"missing values cost {count(lost, 'row')} ({percent(share)})"
        if lost
        else "no row was lost to missing values",
        values={"rows": lost, "columns": holes},
        tables=[table("missing", "Missing values by column", columns, rows)] if rows else [],
    )


@check(
    "data",
    "Special values",
    finding="Missing-value codes were probably read as measurements",
    asks="Does any column hold a code such as -999 that was read as a measurement?",
    advice="If the value is a code for 'unknown', list it under [data] missing.",
    calibrated=deciding(warn_above=0),
    has_p=False,
    r="sum(x == -999)",
)
def special_values(fit: Fit) -> Measurement:
    """Cells holding a usual missing-value code that lies far outside the rest of its column."""
    design, found = fit.design, []
    categorical = {column for atom in design.factors for column in atom.columns}
    for name in [name for name in design.specification.model_kinds if name not in categorical]:
        values = design.column(name)
        if isinstance(values, Labels):
            continue
        for code in sorted({float(np.nanmin(values)), float(np.nanmax(values))} & SENTINELS):
            rest = values[(values != code) & ~np.isnan(values)]
            if len(rest) and (span := np.ptp(rest)) > 0:
                gap = np.abs(rest - code).min()
                wrong_side = code <= -99 and rest.min() >= 0
                if wrong_side or gap > span * (0.5 if abs(code) > 9 else 2):
                    found.append((name, code, int(np.sum(values == code)), design.label(np.argmax(values == code))))
    described = listing(f"{name} is {exact(code)} in {count(rows, 'row')}" for name, code, rows, _ in found)
    columns = {"column:text": "Column", "value": "Value", "rows:count": "Rows", "first:text": "First at"}
    return Measurement(
        sum(each[2] for each in found),
        summary=f"some values look like codes: {described}" if found else "no value looks like a missing-value code",
        values={"suspected": sorted({each[1] for each in found}), "declared": sum(design.frame.coded_missing.values())},
        tables=[table("suspected", "Suspected codes", columns, found)] if found else [],
    )


@check(
    "data",
    "Valid ranges",
    finding="Some values are outside their valid range",
    asks="Is every value inside the range declared for its column?",
    advice="Correct the values, or exclude the rows with [data] exclude_rows.",
    calibrated=deciding(fail_above=0),
    has_p=False,
    r="sum(x < low | x > high)",
)
def valid_ranges(fit: Fit) -> Measurement:
    """Values in the rows used that lie outside [data] ranges, which are inclusive."""
    if not fit.plan.data.ranges:
        raise NotApplicable("No ranges were declared.")
    rows = []
    for name, (low, high) in fit.plan.data.ranges.items():
        values = np.asarray(fit.design.column(name))
        outside = (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))
        rows.append((name, low, high, int(outside.sum()), fit.design.label(outside.argmax()) if outside.any() else ""))
    broken = [f"{name} in {count(n, 'row')} (first at {first})" for name, _, _, n, first in rows if n]
    columns = {
        "column:text": "Column",
        "low": "From",
        "high": "To",
        "outside:count": "Outside",
        "first:text": "First at",
    }
    return Measurement(
        sum(row[3] for row in rows),
        summary=f"values are out of range: {listing(broken)}" if broken else "every value is inside its declared range",
        tables=[table("ranges", "Declared ranges", columns, rows)],
    )


@check(
    "data",
    "Duplicate rows",
    finding="Some rows appear more than once",
    asks="Does any row repeat another in every column of the file?",
    advice="Remove rows that were loaded twice: they make the estimates look more precise than they are.",
    calibrated=deciding(warn_above=0.01),
    has_p=False,
    r="mean(duplicated(d))",
)
def duplicates(fit: Fit) -> Measurement:
    """The share of rows used that repeat an earlier one. It is not judged where coarse values explain the repeats."""
    design, source = fit.design, fit.design.specification.table
    rows = np.arange(0 if design.timeline and not design.timeline.repeats else fit.n)
    keys, chance = np.zeros(len(rows), dtype=np.int64), fit.n / 2

    def refine(values: Values) -> None:
        """Keep the rows that still have a twin once this column is counted too."""
        nonlocal rows, keys, chance
        codes = pd.factorize(values.codes if isinstance(values, Labels) else values, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        chance *= float(sizes @ sizes) / len(codes) ** 2
        keys = pd.factorize(keys * len(sizes) + codes[rows])[0]
        twinned = np.bincount(keys)[keys] > 1
        rows, keys = rows[twinned], keys[twinned]

    for name in design.frame.columns:
        if len(rows):
            refine(design.column(name))
    others = [at for at, name in enumerate(source.names) if name and name not in design.frame.columns]
    for start in range(0, len(others), 20):
        for cells in source.cells(others[start : start + 20]) if len(rows) else []:
            if len(rows) and not cells.type.num_fields and cells.null_count < len(cells):
                codes = whole_array(cells).dictionary_encode(null_encoding="encode").indices.to_numpy()
                refine(codes[design.frame.places[design.rows]])
    copies = np.delete(rows, np.unique(keys, return_index=True)[1])
    repeats = len(copies)
    pair = " and ".join(design.frame.locate(design.rows[row]) for row in rows[keys == keys[0]][:2]) if repeats else ""
    return Measurement(
        repeats / fit.n,
        summary=f"there are repeats in {count(repeats, 'row')}, such as {pair}"
        if repeats
        else "no row repeats another",
        values={"count": repeats, "rows": design.frame.lines[design.rows[copies]] if repeats <= 500 else []},
        informational="The columns take so few values that rows repeat by chance." if 0 < repeats < 20 * chance else "",
    )


@check(
    "data",
    "Outliers in the predictors",
    asks="Does any predictor have values far from the rest?",
    advice="Check the values against their source. The influence checks say whether they move the fit.",
    calibrated=Rule(warn_above=0.01),
    has_p=False,
    r="boxplot.stats(x, coef = 3)",
)
def predictor_outliers(fit: Fit) -> Measurement:
    """The largest share, over the predictors, of values more than three interquartile ranges beyond the quartiles."""
    rows = []
    for variable, bins in binned(fit):
        lower, _, upper = bins.quartiles
        if upper > lower:
            distance = np.abs(variable.values - (lower + upper) / 2)
            far, worst = int(np.sum(distance > 3.5 * (upper - lower))), int(distance.argmax())
            rows.append((variable.label, far, variable.values[worst], fit.design.label(worst)))
    if not rows:
        raise NotApplicable("The model has no continuous predictor.")
    rows = sorted((row for row in rows if row[1]), key=lambda row: -row[1])
    described = listing(f"{name} ({count(far, 'row')})" for name, far, _, _ in rows)
    columns = {"predictor:text": "Predictor", "rows:count": "Far-out rows", "extreme": "Most extreme", "at:text": "At"}
    return Measurement(
        rows[0][1] / fit.n if rows else 0,
        summary=f"there are far-out values in {described}" if rows else "no predictor has far-out values",
        tables=[table("outliers", "Far-out predictor values", columns, rows[:10])] if rows else [],
    )


@check(
    "data",
    "Rows per coefficient",
    finding="There are few rows for so many coefficients",
    asks="Are there enough rows for the size of the model?",
    advice="Use fewer terms or more data.",
    calibrated=deciding(warn_below=5),
    has_p=False,
    r="nobs(m) / length(coef(m))",
)
def rows_per_coefficient(fit: Fit) -> Measurement:
    """Rows used over coefficients estimated."""
    return Measurement(fit.n / fit.k, summary=f"there are {count(fit.n, 'row')} for {count(fit.k, 'coefficient')}")


@check(
    "data",
    "Kind of response",
    finding="The response is binary, which a linear model does not suit",
    asks="Does the response take more than two values?",
    advice="Use a logit or probit model. If a linear probability model is intended, declare HC3 standard errors.",
    calibrated=deciding(warn_below=3),
    has_p=False,
    r="length(unique(y))",
)
def response_values(fit: Fit) -> Measurement:
    """The number of different values that the response takes."""
    distinct = len(np.unique(fit.design.y))
    return Measurement(distinct, summary=f"the response takes {distinct:,} different values")


@check(
    "data",
    "Number of clusters",
    finding="There are too few clusters for clustered standard errors",
    asks="Are there enough clusters to estimate the standard errors from?",
    advice="Cluster at a finer level, or add the group as a factor and use HC3 standard errors.",
    calibrated=deciding(warn_below=10, fail_below=5),
    has_p=False,
    r="length(unique(cluster))",
    reference="Cameron and Miller (2015)",
)
def cluster_count(fit: Fit) -> Measurement:
    """The number of clusters among the rows used."""
    if fit.convention.name != "cluster":
        raise NotApplicable("The standard errors are not clustered.")
    clusters = fit.convention.clusters
    return Measurement(
        clusters, summary=f"the standard errors rest on {clusters:,} clusters of {fit.convention.cluster}"
    )


@check(
    "data",
    "Time order",
    finding="The rows do not form one time series",
    asks="Does each period have one row, and are any periods missing?",
    advice="If the rows belong to several series, name the column that tells them apart with --entity.",
    needs=[dates],
    calibrated=deciding(warn_above=0),
    has_p=False,
    r="sum(duplicated(time))",
)
def time_order(fit: Fit) -> Measurement:
    """Rows that share a period with another, with no entity to tell them apart. Gaps are listed but not judged."""
    timeline = fit.timeline
    repeats, gaps = int(np.sum(np.diff(timeline.positions) == 0)), timeline.gaps
    rows = [
        (fit.design.label(row - 1), fit.design.label(row), int(timeline.periods[row] - timeline.periods[row - 1] - 1))
        for row in gaps[:10]
    ]
    summary = f"the rows used have {count(len(gaps), 'gap') if len(gaps) else 'no gaps'} in time"
    columns = {"after:text": "After", "before:text": "Before", "periods:count": "Periods missing"}
    note = "Rows on either side of a gap are not treated as neighbours."
    return Measurement(
        repeats,
        summary=f"times repeat in {count(repeats, 'row')}, so serial checks were skipped" if repeats else summary,
        values={"gaps": len(gaps)},
        tables=[table("gaps", "Gaps in time", columns, rows, note)] if rows and not repeats else [],
    )


@check(
    "data",
    "Length of history",
    finding="The history is shorter than the policy requires",
    asks="Does the development sample span at least [data] min_years?",
    advice="Extend the history, or record why a shorter one is acceptable in a waiver.",
    needs=[dates],
    calibrated=deciding(fail_below=1),
    has_p=False,
    r="diff(range(time))",
)
def history_length(fit: Fit) -> Measurement:
    """Years from the start of the first period used to the end of the last. Limits apply to its ratio to min_years."""
    timeline, required = fit.timeline, fit.plan.data.min_years
    if not timeline.calendar.dated:
        raise NotApplicable("The time column holds plain numbers, so its length in years is unknown.")
    years = round(float(np.ptp(timeline.stamps) + period_length(timeline.calendar)) / YEAR, 2)
    measurement = Measurement(years, summary=f"the sample spans {years:g} years")
    if required is None:
        return replace(measurement, informational="No minimum was declared.")
    return replace(
        measurement, summary=f"{measurement.summary}, against a minimum of {required:g}", limited=years / required
    )


@check(
    "data",
    "Downturn coverage",
    finding="The sample misses a declared downturn",
    asks="Does the development sample include the declared downturns?",
    advice="Extend the sample through a downturn: a model that has not seen one cannot be trusted in one.",
    needs=[dates],
    calibrated=deciding(warn_below=1, fail_below=0.01),
    has_p=False,
    r="mean(downturn %in% time)",
)
def downturn_coverage(fit: Fit) -> Measurement:
    """The share of [data] downturns that have rows for at least nine tenths of their length."""
    if not fit.plan.data.downturns:
        raise NotApplicable("No downturns were declared.")
    timeline, rows = fit.timeline, []
    calendar = timeline.calendar
    for start, end in fit.plan.data.downturns:
        first, last = span_of(calendar, start, "A downturn's start")[0], span_of(calendar, end, "A downturn's end")[1]
        seen = np.unique(timeline.stamps[(timeline.stamps >= first) & (timeline.stamps <= last)])
        length = period_length(calendar) * (1.45 if calendar.frequency == "business-daily" else 1)
        expected = max(round((last - first) / length) if calendar.dated else (last - first) // length + 1, 1)
        rows.append((f"{start} to {end}", len(seen), min(len(seen) / expected, 1.0)))
    missed = [name for name, _, share in rows if share < 0.9]
    columns = {"downturn:text": "Downturn", "periods:count": "Periods used", "share:percent": "Covered"}
    return Measurement(
        1 - len(missed) / len(rows),
        summary=f"the sample does not cover {listing(missed)}"
        if missed
        else "the sample covers every declared downturn",
        tables=[table("downturns", "Declared downturns", columns, rows)],
    )


@check(
    "data",
    "Proxy data",
    finding="Much of the sample is proxy data",
    asks="How much of the sample is proxy data?",
    advice="Show that the proxy behaves like the real data where the two overlap.",
    calibrated=deciding(warn_above=0.25),
    has_p=False,
    r="mean(is_proxy)",
)
def proxy_share(fit: Fit) -> Measurement:
    """The share of rows used that fall in a period, or meet a condition, listed in [data] proxies."""
    if not fit.plan.data.proxies:
        raise NotApplicable("No proxy data was declared.")
    scope, proxy = fit.design.scope, np.zeros(fit.n, dtype=bool)
    for flag in fit.design.specification.proxy_flags:
        proxy |= np.nan_to_num(scope.numbers(flag)) != 0
    for span in fit.plan.data.proxies:
        if not isinstance(span, str):
            proxy |= fit.timeline.between(*span, "A period in [data] proxies")
    return Measurement(proxy.mean(), summary=f"proxy data makes up {percent(proxy.mean())} of the rows used")
