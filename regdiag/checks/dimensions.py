"""Are the errors independent along size, geography, product or any other named dimension?"""

import numpy as np

from regdiag.checks.declare import check, dates, residuals
from regdiag.checks.scan import Candidate, ranked
from regdiag.data.cells import Labels
from regdiag.errors import NotApplicable
from regdiag.model.fit import Fit
from regdiag.model.profile import orderings
from regdiag.records.measurement import Measurement, table
from regdiag.records.rules import AT_ALPHA, deciding
from regdiag.records.wording import number
from regdiag.stats.describe import between_groups, runs_z
from regdiag.stats.tails import two_sided


@check(
    "independence",
    "Dependence along a dimension",
    asks="Are the errors of rows that are neighbours in an `order_by` column correlated?",
    advice="Add that column, or a curve in it, to the model.",
    needs=[residuals],
    calibrated=deciding(warn_p=0.02, warn_effect=0.1, fail_p=0.005, fail_effect=0.2),
    textbook=AT_ALPHA,
    effect="autocorrelation",
    r="acf(e[order(x)]); tseries::runs.test",
)
def ordered_dependence(fit: Fit) -> Measurement:
    """The z of the first autocorrelation with the rows sorted by each numeric column, with Durbin-Watson and runs."""
    tested, rows = [], []
    for name, order in orderings(fit).items():
        if not isinstance(order, Labels) and len(order) >= 8:
            e = fit.residuals[order] - fit.residuals[order].mean()
            rho = float(e[1:] @ e[:-1] / (e @ e))
            z = (rho + 1 / len(e)) * np.sqrt(len(e))
            runs = runs_z(e > np.median(e), np.ones(len(e) - 1, dtype=bool))
            tested.append(Candidate("order", z, two_sided(z), abs(rho), {"column": name, "rho": rho}))
            rows.append(
                (
                    name,
                    rho,
                    two_sided(z),
                    np.sum(np.diff(e) ** 2) / (e @ e),
                    runs and runs[1],
                    runs and two_sided(runs[0]),
                )
            )
    best = ranked(tested, {"order": 1}, "No numeric column was named in order_by.")[0]
    columns = {
        "column:text": "Ordered by",
        "rho": "Autocorrelation",
        "p_value:p": "p",
        "durbin_watson": "Durbin-Watson",
        "runs:count": "Runs",
        "runs_p:p": "p of runs",
    }
    summary = (
        f"in order of {best.values['column']}, neighbouring errors have a "
        f"correlation of {number(best.values['rho'], 2)}"
    )
    tables = [table("orders", "Dependence along each dimension", columns, rows)]
    return Measurement(best.statistic, best.p, best.effect, summary, best.values, tables=tables, tried=best.tried)


@check(
    "independence",
    "Correlation within groups",
    asks="Do rows in the same group of a categorical `order_by` column share their errors?",
    advice="Add the group as a factor, or cluster the standard errors by it.",
    needs=[residuals],
    calibrated=deciding(warn_p=0.02, warn_effect=0.02, fail_p=0.005, fail_effect=0.05),
    textbook=AT_ALPHA,
    effect="correlation within groups",
    r="anova(lm(e ~ group))",
)
def group_correlation(fit: Fit) -> Measurement:
    """One-way analysis of variance of the residuals, with the intraclass correlation as the effect."""
    tested, rows = [], []
    for name, groups in orderings(fit).items():
        if isinstance(groups, Labels) and len(groups.levels) > 1:
            codes, e = groups.codes[groups.codes >= 0], fit.residuals[groups.codes >= 0]
            f, p, within = between_groups(np.bincount(codes, e), np.bincount(codes), float(e @ e))
            tested.append(Candidate("group", f, p, max(within, 0), {"column": name, "groups": len(groups.levels)}))
            rows.append((name, len(groups.levels), max(within, 0), f, p))
    best = ranked(tested, {"group": 1}, "No categorical column was named in order_by.")[0]
    columns = {
        "column:text": "Grouped by",
        "groups:count": "Groups",
        "correlation": "Correlation within",
        "f": "F",
        "p_value:p": "p",
    }
    summary = f"errors within the same {best.values['column']} have a correlation of {number(best.effect, 2)}"
    tables = [table("groups", "Correlation within groups", columns, rows)]
    return Measurement(best.statistic, best.p, best.effect, summary, best.values, tables=tables, tried=best.tried)


@check(
    "independence",
    "Shocks common to a period",
    asks="Do the rows of one period share their errors?",
    advice="Cluster the standard errors by period, or add the economy-wide driver that is missing.",
    needs=[residuals, dates],
    calibrated=deciding(warn_p=0.01, warn_effect=0.02, fail_p=0.002, fail_effect=0.05),
    textbook=AT_ALPHA,
    effect="correlation within periods",
    r="anova(lm(e ~ factor(time)))",
    reference="Moulton (1990)",
)
def common_shocks(fit: Fit) -> Measurement:
    """One-way analysis of variance of the residuals by period. A predictor that is the same for every row of a
    period, such as a macroeconomic one, then has far less evidence behind it than the number of rows suggests.
    """
    periods = np.unique(fit.timeline.periods, return_inverse=True)[1] if fit.timeline.entities else np.empty(0, int)
    if len(counts := np.bincount(periods)) < 2 or len(counts) > fit.n / 2:
        raise NotApplicable("The data is not a panel with several rows in each period.")
    f, p, within = between_groups(np.bincount(periods, fit.residuals), counts, fit.sse, fit.k - 1)
    summary = f"errors within the same period have a correlation of {number(max(within, 0), 2)}"
    return Measurement(f, p, max(within, 0), summary, {"column": fit.plan.data.time, "groups": len(counts)})
