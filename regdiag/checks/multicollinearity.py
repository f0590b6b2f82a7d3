"""Can the predictors' effects be told apart?"""

from typing import Annotated

import numpy as np
from msgspec import Meta

from regdiag.checks.declare import check, linear, predictors
from regdiag.errors import NotApplicable
from regdiag.model.collinearity import correlations, inflation, own_inflation
from regdiag.model.fit import Fit
from regdiag.records.measurement import Measurement, table
from regdiag.records.rules import Rule, deciding
from regdiag.records.wording import listing, number

ADVICE = "Drop or combine the overlapping terms, or use their principal component. Predictions are little affected."
SHARP_T = 4


def two_terms(fit: Fit) -> str:
    return (
        predictors(fit)
        or linear(fit)
        or ("The model has only one term." if len(fit.design.blueprint.terms) < 2 else "")
    )


@check(
    "multicollinearity",
    "Blurred coefficients",
    asks="Does overlap between different predictors leave any coefficient poorly determined?",
    advice=ADVICE,
    needs=[two_terms],
    calibrated=deciding(warn_above=10),
    textbook=Rule(warn_above=10),
    has_p=False,
    r="car::vif(m)",
)
def collinear_terms(fit: Fit) -> Measurement:
    """The largest VIF, against terms made from other variables, among the terms whose |t| is below 4."""
    blurred = {}
    for term, factor in zip(fit.design.blueprint.terms, own_inflation(fit), strict=True):
        test = (fit.t_values[term.columns.start] ** 2,) if term.width == 1 else fit.joint_test(term.columns)
        if test and test[0] < SHARP_T**2:
            blurred[term] = factor
    worst = max(own_inflation(fit))
    if not blurred or max(blurred.values()) < 5:
        summary = f"the largest variance inflation is {number(worst, 2)}"
        return Measurement(
            max(blurred.values(), default=1),
            summary=summary + ", and those terms are still well determined" * (worst > 5),
        )
    term = max(blurred, key=blurred.__getitem__)
    # Its partners are the terms that carry most weight in explaining it.
    labels, terms = fit.design.blueprint.labels, fit.design.blueprint.terms
    spreads = np.linalg.norm(fit.triangle[int(fit.intercept) :], axis=0)
    weights = np.abs(fit.unmixing @ fit.unmixing[term.columns.start]) * spreads
    weights = np.array([weights[each.columns].max(initial=0) * (not each.variables & term.variables) for each in terms])
    partners = [terms[at] for at in np.argsort(-weights)[:4] if weights[at] > 0.3 * weights.max()]
    overlap = f" by its overlap with {listing(each.label for each in partners)}" if partners else ""
    return Measurement(
        blurred[term],
        summary=(
            f"the variance of the coefficient of {term.label} is inflated {number(blurred[term], 2)} times{overlap}"
        ),
        values={
            "term": term.name,
            "partners": [each.name for each in partners],
            "coefficient": labels[term.columns.start],
        },
    )


@check(
    "multicollinearity",
    "Variance inflation",
    asks="How much does overlap with the other terms inflate each coefficient's variance?",
    advice=ADVICE,
    needs=[two_terms],
    calibrated=Rule(warn_above=5),
    textbook=deciding(fail_above=5),
    has_p=False,
    r="car::vif(m)",
    reference="Fox and Monette (1992)",
)
def vif(
    fit: Fit, *, target: Annotated[float, Meta(gt=1, le=1e6, description="The VIF at which the drop-out stops.")] = 5
) -> Measurement:
    """The largest GVIF^(1/df). Limits apply to the VIF against other variables, so that the powers and
    interactions of one variable do not count against each other. The drop-out removes the worst term in turn.
    """
    terms = fit.design.blueprint.terms
    logs, own = inflation(fit, terms, apart=False), own_inflation(fit)
    plain = [np.exp(log / max(term.width, 1)) for term, log in zip(terms, logs, strict=True)]
    rows = [
        (t.label, t.width, np.exp(min(log, 700)), each, apart)
        for t, log, each, apart in zip(terms, logs, plain, own, strict=True)
    ]
    columns = {
        "term:text": "Term",
        "df:count": "df",
        "gvif": "GVIF",
        "vif": "GVIF^(1/df)",
        "against_others": "Against other variables",
    }
    tables = [table("vif", "Variance inflation", columns, sorted(rows, key=lambda row: -row[-1]))]
    left, factors = list(terms), own
    steps: list[tuple[int, str, float, float]] = []
    while max(factors) > target and len(left) > 1 and len(steps) < 20:
        worst, before = left.pop(int(np.argmax(np.round(factors, 6)))), max(factors)
        factors = [np.exp(log / max(t.width, 1)) for t, log in zip(left, inflation(fit, left, apart=True), strict=True)]
        steps.append((len(steps) + 1, worst.label, before, max(factors)))
    if steps:
        columns = {
            "step:count": "Step",
            "term:text": "Term removed",
            "vif": "Its VIF",
            "largest_left": "Largest VIF left",
        }
        tables.append(table("vif_dropout", f"Removing the worst term until none is above {target:g}", columns, steps))
    return Measurement(
        max(plain),
        summary=(
            f"the largest VIF against other variables is {number(max(own), 2)}, for {terms[int(np.argmax(own))].label}"
        ),
        values={"terms": {term.name: row[2] for term, row in zip(terms, rows, strict=True)}},
        variant="" if fit.intercept else "uncentred",
        tables=tables,
        limited=max(own),
    )


@check(
    "multicollinearity",
    "Correlation",
    asks="Are any two predictors highly correlated?",
    advice=ADVICE,
    needs=[predictors, linear],
    calibrated=Rule(warn_above=0.9),
    has_p=False,
    r="cor(X)",
)
def correlation(fit: Fit) -> Measurement:
    """The largest absolute correlation between design columns. Limits apply to pairs from different variables."""
    columns, matrix = correlations(fit)
    if len(columns) < 2:
        raise NotApplicable("The model has only one predictor.")
    blueprint, sizes = fit.design.blueprint, np.abs(np.triu(matrix, 1))
    owners = np.array([at for at, term in enumerate(blueprint.terms) for _ in range(term.width)])[
        columns - fit.intercept
    ]
    related = np.array([[bool(a.variables & b.variables) for b in blueprint.terms] for a in blueprint.terms])
    apart = np.where(related[np.ix_(owners, owners)], 0, sizes)
    one, other = np.unravel_index(apart.argmax(), apart.shape)
    pair = f"{blueprint.labels[columns[one]]} and {blueprint.labels[columns[other]]}"
    summary = f"the strongest correlation is {number(matrix[one, other], 2)}, between {pair}"
    return Measurement(
        sizes.max(),
        summary=summary if apart.any() else "no two different variables are correlated",
        limited=apart.max(),
    )


@check(
    "multicollinearity",
    "Condition index",
    asks="Is some combination of the design's columns nearly zero?",
    advice="See which terms share the dependency. One that involves only the intercept is cured by centring.",
    needs=[predictors],
    calibrated=Rule(warn_above=30),
    has_p=False,
    r="kappa(X scaled to unit length, exact = TRUE)",
    reference="Belsley, Kuh and Welsch (1980)",
)
def condition_index(fit: Fit) -> Measurement:
    """The largest over the smallest singular value of the design with unit-length columns, uncentred. Each index
    above 10 is listed with the coefficients that owe it more than half of their variance.
    """
    if fit.k < 2:
        raise NotApplicable("The model has only one column.")
    _, singular, axes = np.linalg.svd(fit.triangle / np.linalg.norm(fit.triangle, axis=0))
    shares = (axes / singular[:, None]) ** 2
    shares /= shares.sum(axis=0)
    labels, rows = fit.design.blueprint.labels, []
    for at in np.flatnonzero(singular[0] / singular > 10)[::-1][:8]:
        sharing = [f"{labels[j]} ({shares[at, j]:.2f})" for j in np.argsort(-shares[at]) if shares[at, j] > 0.5]
        rows += [(singular[0] / singular[at], listing(sharing, 6))] if len(sharing) > 1 else []
    columns = {"index": "Condition index", "terms:text": "Coefficients in the dependency (share of variance)"}
    return Measurement(
        singular[0] / singular[-1],
        summary=f"the condition index is {number(singular[0] / singular[-1], 2)}",
        variant="uncentred, with the intercept" if fit.intercept else "uncentred",
        tables=[table("dependencies", "Near dependencies", columns, rows)] if rows else [],
    )


@check(
    "multicollinearity",
    "Strong F, weak t",
    asks="Are the predictors significant together although none is alone?",
    advice=ADVICE,
    needs=[two_terms],
    calibrated=Rule(warn_above=0),
    has_p=False,
    r="summary(m)",
)
def weak_t(fit: Fit) -> Measurement:
    """1 if the overall F is significant at 1% while no slope is at 5%, and otherwise 0."""
    slopes = slice(int(fit.intercept), None)
    if fit.exact or (test := fit.joint_test(slopes)) is None:
        raise NotApplicable("The model has no overall F test.")
    masked = test[1] < 0.01 and not np.any(fit.p_values[slopes] < 0.05)
    summary = "the predictors are significant together but none is alone, which points to collinearity"
    return Measurement(int(masked), summary=summary if masked else "the t tests agree with the F test")
