"""Are the coefficients the same throughout the sample?"""

from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta

from regdiag.checks.declare import check, dates, one_series, residuals
from regdiag.checks.scan import (
    FEW_CLUSTERS,
    SHARE,
    Candidate,
    classical_only,
    confirmed,
    if_small,
    measured,
    ranked,
    robust_form,
    testable,
)
from regdiag.errors import InputError, NotApplicable
from regdiag.model.design import groups_of
from regdiag.model.fit import Fit, shared
from regdiag.model.profile import recursive_in_time, tempered
from regdiag.model.windows import PARTS, windows
from regdiag.records.measurement import Measurement
from regdiag.records.plan import When
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import number, percent
from regdiag.stats.breaks import Split, best_split, cusum_tail, sup_wald_tail
from regdiag.stats.linear import Moments
from regdiag.stats.tails import f_ratio, f_tail

ADVICE = "Find what changed at that date. Model it with during(), or develop the model on the later period."
SHARES = {"level": 0.4, "all": 0.35, "slope": 0.25}
TRIM = 0.15
MAX_GROUPS = 50
TOO_SHORT = "There are too few rows on one side of any split to refit the model."


def _split_test(fit: Fit, parts: list[Moments]) -> tuple[float, float, float] | None:
    """F, p and the share of variance for fitting the parts separately. Degrees of freedom come from the ranks."""
    refits = [part.refit() for part in parts]
    total, sse, rank = sum(part.squares for part in parts), sum(r[0] for r in refits), sum(r[1] for r in refits)
    if rank <= fit.k or fit.n - rank < 2:
        return None
    f = f_ratio(total - sse, rank - fit.k, sse, fit.n - rank)
    return f, f_tail(f, rank - fit.k, fit.n - rank), max(1 - sse / (fit.n - rank) / (total / fit.df_resid), 0)


@shared
def _best_split(fit: Fit) -> Split | None:
    edge = max(int(TRIM * fit.n), fit.k + 1)
    return best_split(fit.basis, fit.residuals, edge) if 2 * edge <= fit.n else None


@check(
    "stability",
    "Structural break",
    asks="Did the level, one slope or every coefficient shift at some date?",
    advice=ADVICE,
    needs=[residuals, dates],
    calibrated=deciding(warn_p=0.02, warn_effect=0.01, fail_p=0.005, fail_effect=0.02),
    textbook=supporting(),
    effect=SHARE,
    r="anova(m, update(m, . ~ . + I(time >= date)))",
)
def break_scan(fit: Fit) -> Measurement:
    """F tests at 15 dates, from 15% to 85% of the sample, for a shift in the level, in each slope, and in all
    coefficients. Residuals are first clipped at three robust standard errors.
    """
    stretch, e, blueprint = windows(fit), tempered(fit), fit.design.blueprint
    whole = Moments(np.eye(fit.k), np.zeros(fit.k), float(e @ e), fit.n)
    # Each shift is a column of the design, as a direction in the basis. Slopes are centred.
    terms = [term for term in blueprint.terms if term.width == 1]
    shifts = [("level", "the level", "")] * fit.intercept + [
        ("slope", f"the slope of {t.label}", ":".join(a.source for a in t.atoms)) for t in terms
    ]
    directions = fit.triangle[:, [0] * fit.intercept + [term.columns.start for term in terms]].copy()
    directions[0, 1:] *= not fit.intercept
    directions /= np.linalg.norm(directions, axis=0)

    def build(cut: int, direction: np.ndarray | None) -> np.ndarray:
        before = np.zeros((fit.n, 1))
        before[stretch.order[:cut]] = 1
        return before * (fit.basis if direction is None else fit.basis @ direction[:, None])

    screened, score, squares, rooms = [], np.zeros(fit.k), 0.0, {}
    for part in range(1, PARTS - 2):
        rows = (
            slice(*stretch.cuts[part - 1 : part + 1]) if fit.timeline.entities is None else stretch.rows(part - 1, part)
        )
        score, squares = score + e[rows] @ fit.basis[rows], squares + float(e[rows] @ e[rows])
        cut, gram = int(stretch.cuts[part]), stretch.before[part].gram
        if part < 3 or cut in rooms or min(cut, fit.n - cut) < 3:
            continue
        overlap = gram @ directions
        rooms[cut] = np.sum(overlap * (directions - overlap), axis=0)
        for at, gain in enumerate((score @ directions) ** 2 / rooms[cut]):
            if rooms[cut][at] > 1e-9:
                f = f_ratio(gain, 1, whole.squares - gain, fit.df_resid - 1)
                values = dict(zip(("kind", "shifted", "term"), shifts[at], strict=True), cut=cut, at=at)
                p = f_tail(f, 1, fit.df_resid - 1)
                screened.append(
                    Candidate(shifts[at][0], f, p, gain / whole.squares, values, partial(build, cut, directions[:, at]))
                )
        first = Moments(gram, score, squares, cut)
        if fit.k > 1 and min(cut, fit.n - cut) > fit.k and (test := _split_test(fit, [first, whole - first])):
            values = {"kind": "all", "shifted": "all coefficients", "term": "", "cut": cut, "at": -1}
            screened.append(Candidate("all", *test, values, partial(build, cut, None)))
    best = ranked(screened, SHARES, TOO_SHORT)[0]
    best = (confirmed(fit, best) if fit.convention.robust else None) or best
    cut, at = best.values.pop("cut"), best.values.pop("at")
    if at >= 0:
        cut = _nearest_best(fit, directions[:, at], {each: room[at] for each, room in rooms.items()}, cut)
    elif not one_series(fit) and (split := _best_split(fit)):
        cut = split.first.n
    best.values["date"] = date = fit.timeline.label(stretch.order[cut])
    return measured(
        best,
        f"a shift in {best.values['shifted']} from {date} would explain "
        f"{percent(best.effect)} of the residual variance",
        f"strongest of the dates and shifts{robust_form(fit)}",
        if_small(fit, lambda r: f"a break holding {percent(r**2)} of the residual variance"),
    )


def _nearest_best(fit: Fit, direction: np.ndarray, rooms: dict[int, float], cut: int) -> int:
    """The best date between the grid's neighbours of `cut`, for naming the break and for repairing it."""
    order, reach = windows(fit).order, max(fit.n // PARTS, 1)
    scores = np.cumsum((fit.basis @ direction * tempered(fit))[order])
    cuts = np.arange(max(cut - reach, 1), min(cut + reach, fit.n - 1) + 1)
    periods = fit.timeline.periods[order]
    cuts = cuts[periods[cuts] > periods[cuts - 1]]
    return int(
        cuts[np.argmax(scores[cuts - 1] ** 2 / np.maximum(np.interp(cuts, list(rooms), list(rooms.values())), 1e-9))]
    )


@check(
    "stability",
    "Chow",
    asks="Are the coefficients the same on both sides of a given date, or in every group?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=supporting(material=0.02),
    textbook=AT_ALPHA,
    effect=SHARE,
    r='strucchange::sctest(f, type = "Chow", point = n1)',
    reference="Chow (1960)",
)
def chow(
    fit: Fit,
    *,
    break_at: Annotated[When, Meta(description="The time that starts the second sample; by default the middle.")]
    | None = None,
    by: Annotated[str, Meta(description="A column whose groups are compared, in place of a date.")] | None = None,
) -> Measurement:
    """The F for fitting each part separately; the Wald form under a robust covariance."""
    if by:
        groups = groups_of(fit.design, by)
        if not 2 <= len(groups.levels) <= MAX_GROUPS:
            raise InputError(f"[checks.chow] by needs 2 to {MAX_GROUPS} groups, and {by} has {len(groups.levels):,}.")
        codes, split = groups.codes, f"by {by}"
    elif reason := dates(fit):
        raise NotApplicable(reason)
    else:
        timeline = fit.timeline
        middle = np.partition(timeline.stamps, fit.n // 2)[fit.n // 2]
        codes = (
            timeline.stamps >= middle
            if break_at is None
            else timeline.between(break_at, None, "[checks.chow] break_at")
        )
        if break_at is not None and (codes.all() or not codes.any()):
            raise InputError(f"[checks.chow] break_at is {break_at}, which is not inside the development sample.")
        split = f"at {timeline.label(np.where(codes, timeline.stamps, np.inf).argmin())}"
    *parts, _ = (np.flatnonzero(codes == code) for code in np.unique(codes))
    moments = list(map(fit.moments_of, parts))
    rest = fit.moments - sum(moments[1:], moments[0]) if moments else fit.moments
    if (test := _split_test(fit, [*moments, rest])) is None:
        raise NotApplicable("There are too few rows on each side of the split to refit the model.")
    f, p, share = test
    if fit.convention.robust:
        tests = fit.addition(np.hstack([fit.basis * np.isin(np.arange(fit.n), rows)[:, None] for rows in parts]))
        if tests is None or np.isnan(tests[1].p):
            raise NotApplicable(FEW_CLUSTERS)
        f, p = tests[1].f, tests[1].p
    summary = f"splitting the sample {split} would explain {percent(share)} of the residual variance"
    return Measurement(f, p, share, summary, variant=f"split {split}{robust_form(fit)}")


@check(
    "stability",
    "Sup-F",
    asks="Is there a break in the coefficients at any date?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=supporting(material=0.02),
    textbook=AT_ALPHA,
    effect=SHARE,
    r="strucchange::sctest(Fstats(f, from = 0.15))",
    reference="Andrews (1993)",
)
def sup_f(fit: Fit) -> Measurement:
    """The largest Wald statistic (k times Chow's F) over every split in the middle 70%, with its asymptotic p-value."""
    if (split := _best_split(fit)) is None or (test := _split_test(fit, [split.first, split.second])) is None:
        raise NotApplicable(TOO_SHORT)
    df = split.first.refit()[1] + split.second.refit()[1] - fit.k
    date, trim = fit.timeline.label(split.first.n), min(max(TRIM, (fit.k + 1) / fit.n), 0.49)
    return Measurement(
        test[0] * df,
        sup_wald_tail(test[0] * df, df, trim),
        test[2],
        f"the best split, at {date}, would explain {percent(test[2])} of the residual variance",
        {"date": date},
        "asymptotic p-value" + "; too many columns to rule out every other date" * (not split.exhaustive),
        informational=classical_only(fit),
    )


@check(
    "stability",
    "CUSUM",
    asks="Do one-step errors pile up in one direction over time?",
    advice=ADVICE,
    needs=[residuals, one_series],
    calibrated=supporting(material=0.2),
    textbook=AT_ALPHA,
    effect="mean error, in standard deviations",
    r='strucchange::sctest(efp(f, type = "Rec-CUSUM"))',
    reference="Brown, Durbin and Evans (1975)",
)
def cusum(fit: Fit) -> Measurement:
    """The furthest that the cumulated recursive residuals go, relative to their boundary."""
    errors = testable(recursive_in_time(fit))
    path = np.abs(np.cumsum(errors)) / errors.std(ddof=1)
    statistic = float(np.max(path / (1 + 2 * np.arange(1, len(path) + 1) / len(path))) / np.sqrt(len(path)))
    drift = path.max() / len(path)
    summary = f"the one-step errors drift by {number(drift, 2)} standard deviations a period"
    return Measurement(
        statistic,
        cusum_tail(statistic),
        drift,
        summary,
        variant="recursive residuals",
        informational=classical_only(fit),
    )
