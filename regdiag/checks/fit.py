"""Does the model explain the response, and does each term earn its place?"""

import re
from dataclasses import replace

import numpy as np

from regdiag.checks.declare import check, linear, predictors, residuals
from regdiag.checks.scan import FEW_CLUSTERS
from regdiag.data.cells import Labels
from regdiag.errors import InputError, NotApplicable, suggest
from regdiag.formula.tree import Node
from regdiag.model.blueprint import TermColumns
from regdiag.model.design import build_design
from regdiag.model.estimators import fit_model
from regdiag.model.fit import Fit
from regdiag.records.measurement import Measurement, table
from regdiag.records.rules import AT_ALPHA, Rule, deciding, supporting
from regdiag.records.wording import listing, number, p_clause, percent
from regdiag.stats.tails import two_sided

FIT_COLUMNS = {
    "df:count": "df",
    "f": "F",
    "p_value:p": "p",
    "adj_r_squared": "Adjusted R²",
    "rmse": "RMSE",
    "aic": "AIC",
    "bic": "BIC",
}


def _fit_figures(fit: Fit, sse: float, k: int) -> tuple[float | None, ...]:
    return fit.adjusted_r_squared(sse, k), np.sqrt(sse / fit.n), *fit.criteria(sse, k)


@check(
    "fit",
    "Adjusted R²",
    asks="How much of the response's variation does the model explain?",
    advice="Look for missing drivers. A low value need not mean that the coefficients are wrong.",
    needs=[predictors],
    calibrated=deciding(warn_below=0.15),
    textbook=deciding(fail_below=0.15),
    has_p=False,
    r="summary(m)$adj.r.squared",
)
def adj_r_squared(fit: Fit) -> Measurement:
    """1 − (1 − R²)(n − 1)/(n − k). Without an intercept R² is uncentred, and n replaces n − 1."""
    value = fit.adjusted_r_squared()
    about = "" if fit.centred else " about zero"
    summary = f"the model explains {percent(max(value, 0))} of the variation{about} (adjusted R² {number(value)})"
    return Measurement(value, summary=summary, variant="" if fit.centred else "uncentred")


@check(
    "fit",
    "Overall F test",
    asks="Do the predictors together explain more than chance would?",
    advice="The model has no demonstrated explanatory power. Reconsider its predictors.",
    needs=[residuals, predictors, linear],
    calibrated=Rule(role="decides", at_alpha="warn"),
    textbook=AT_ALPHA,
    wants_rejection=True,
    r="car::linearHypothesis(m, slopes, vcov. = V)",
)
def f_test(fit: Fit) -> Measurement:
    """The Wald F that every coefficient but the intercept is zero, under the configured covariance."""
    if (test := fit.joint_test(slice(int(fit.intercept), None))) is None:
        raise NotApplicable(FEW_CLUSTERS)
    return Measurement(*test, summary=f"together the predictors have F = {number(test[0])} ({p_clause(test[1])})")


@check(
    "fit",
    "t test of each term",
    asks="Is each one-column term distinguishable from zero?",
    advice="Remove a term that neither the data nor the theory supports, unless collinearity explains its weakness.",
    needs=[residuals, predictors],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    wants_rejection=True,
    r="lmtest::coeftest(m, vcov. = V)",
)
def t_test(fit: Fit) -> Measurement:
    """The t of the term with the largest p-value. Terms of several columns are tested by `dropout`."""
    terms = [term for term in fit.design.blueprint.terms if term.width == 1 and fit.std_errors[term.columns] > 0]
    if not terms:
        raise NotApplicable("No term has a single column.")
    t_values, p_values = fit.t_values, fit.p_values
    weakest = max(terms, key=lambda term: p_values[term.columns.start])
    t, p = t_values[weakest.columns.start], p_values[weakest.columns.start]
    values = {"terms": {term.name: t_values[term.columns.start] for term in terms}}
    return Measurement(t, p, summary=f"the weakest term is {weakest.label} ({p_clause(p)})", values=values)


@check(
    "fit",
    "Drop-out",
    asks="Does the fit get worse when each term is left out?",
    advice="Consider removing a term whose omission improves AIC and BIC.",
    needs=[residuals, predictors, linear],
    calibrated=supporting(),
    textbook=AT_ALPHA,
    wants_rejection=True,
    r='drop1(m, test = "F")',
)
def dropout(fit: Fit) -> Measurement:
    """The F for omitting each term that is not inside an interaction, under the configured covariance."""
    terms = fit.design.blueprint.terms
    interactions = [{atom.source for atom in term.atoms} for term in terms if len(term.atoms) > 1]
    tested: list[tuple[TermColumns, float, float]] = []
    rows = []
    for term in terms:
        if term.width and not any({atom.source for atom in term.atoms} < atoms for atoms in interactions):
            test = fit.joint_test(term.columns)
            sse = fit.sse + float(np.sum((fit.effects @ fit.directions(term.columns)) ** 2))
            rows.append((term.label, term.width, *(test or (None, None)), *_fit_figures(fit, sse, fit.k - term.width)))
            tested += [(term, *test)] if test else []
    if not tested:
        raise NotApplicable(FEW_CLUSTERS)
    term, f, p = max(tested, key=lambda each: (each[2], -each[1]))
    whole = ("(nothing)", None, None, None, *_fit_figures(fit, fit.sse, fit.k))
    return Measurement(
        f,
        p,
        summary=f"the term least missed is {term.label} ({p_clause(p)})",
        values={"terms": {each.name: statistic for each, statistic, _ in tested}},
        tables=[table("omitted", "Leaving out each term", {"term:text": "Left out", **FIT_COLUMNS}, [whole, *rows])],
    )


@check(
    "fit",
    "Candidate terms",
    finding="A candidate term probably belongs in the model",
    asks="Would any term in [model] candidates improve the fit?",
    advice="Add the term, or record why it was left out.",
    needs=[residuals, linear],
    calibrated=supporting(material=0.02),
    effect="share of residual variance",
    r='add1(m, scope, test = "F")',
)
def candidates(fit: Fit) -> Measurement:
    """The F for adding each candidate, on the model's rows that have it. The strongest is reported."""
    design = fit.design
    if not design.specification.candidates:
        raise NotApplicable("No candidates were named.")
    usable = np.isin(np.arange(len(design.frame)), design.rows)
    rows, tested, refused = [], [], []
    for name, formula in design.specification.candidates.items():
        try:
            larger = fit_model(build_design(replace(design.specification, formula=formula), design.frame, usable))
        except InputError as error:
            refused.append(f"{name} could not be added. {error}")
            continue
        added = [at for at, column in enumerate(larger.design.blueprint.names) if column not in design.blueprint.names]
        if not added or (test := larger.joint_test(added)) is None:
            refused.append(f"{name} adds nothing that can be tested.")
            continue
        gain = float(np.sum((larger.effects @ larger.directions(added)) ** 2))
        tested.append((name, *test, gain / (gain + larger.sse)))
        rows.append((name, larger.n, len(added), *test, *_fit_figures(larger, larger.sse, larger.k)))
    if not tested:
        raise NotApplicable(" ".join(refused))
    name, f, p, share = min(tested, key=lambda each: (each[2], -each[1]))
    whole = ("(nothing)", fit.n, None, None, None, *_fit_figures(fit, fit.sse, fit.k))
    columns = {"term:text": "Added", "n:count": "Rows", **FIT_COLUMNS}
    return Measurement(
        f,
        p,
        share,
        f"adding {name} would explain {percent(share)} of the residual variance",
        {"terms": {each[0]: each[1] for each in tested}, "term": name},
        tables=[table("added", "Adding each candidate", columns, [whole, *rows], " ".join(refused))],
        tried=len(tested),
    )


@check(
    "fit",
    "Expected signs",
    finding="A driver acts in the wrong direction",
    asks="Does each driver act in the direction declared in [model] signs?",
    advice="A wrong sign usually means an omitted driver or collinearity. Do not use the model for scenarios as it is.",
    calibrated=deciding(warn_above=0, fail_effect=2),
    textbook=deciding(fail_above=0),
    has_p=False,
    effect="t of the worst wrong sign",
    r="sum(coef(m)[lags])",
)
def expected_signs(fit: Fit) -> Measurement:
    """The number of drivers with the wrong sign. The coefficients on the lags of one driver are summed."""
    if not fit.plan.model.signs:
        raise NotApplicable("No signs were declared.")
    rows, wrong, expected = [], {}, {}
    for driver, sign in fit.plan.model.signs.items():
        columns, direction = _columns_of(fit, driver)
        total, error = fit.coefficients[columns].sum(), np.linalg.norm(fit.covariance_root[columns].sum(axis=0))
        t = total / error if error else np.sign(total) * 1e9
        wanted = "+" if (sign == "+") == (direction > 0) else "-"
        agrees = (total > 0) == (wanted == "+")
        wrong.update({} if agrees else {driver: abs(t)})
        expected.update({fit.design.blueprint.names[at]: wanted for at in columns})
        rows.append(
            (
                driver,
                len(columns),
                wanted.replace("-", "−"),
                total,
                two_sided(t, fit.df),
                "as expected" if agrees else "wrong",
            )
        )
    headings = {
        "driver:text": "Driver",
        "terms:count": "Terms summed",
        "expected:text": "Expected",
        "effect": "Total effect",
        "p_value:p": "p",
        "result:text": "Sign",
    }
    return Measurement(
        len(wrong),
        effect=max(wrong.values(), default=0),
        summary=f"the sign is wrong for {listing(wrong)}" if wrong else "every driver has its expected sign",
        values={"expected": expected, "wrong": list(wrong)},
        tables=[table("signs", "Expected signs", headings, rows)],
    )


def _columns_of(fit: Fit, driver: str) -> tuple[list[int], int]:
    """The design columns that a sign refers to, and whether they rise (1) or fall (-1) with the driver."""

    def plain(text: str) -> str:
        return re.sub(r"[\s`_]|\bnp\.", "", text.replace("**", "^")).casefold()

    def unlagged(node: Node) -> Node:
        return unlagged(node.operands[0]) if node.calls("lag") else node

    blueprint, key = fit.design.blueprint, plain(driver)
    simple = {t.columns.start: unlagged(t.atoms[0]) for t in blueprint.terms if len(t.atoms) == t.width == 1}
    of_column = {at: node for at, node in simple.items() if [plain(name) for name in node.columns] == [key]}
    named = enumerate(zip(blueprint.names, blueprint.labels, strict=True))
    found = [at for at, node in simple.items() if key in (plain(node.source), plain(node.label))]
    if found := found or [at for at, names in named if key in map(plain, names)]:
        return found, 1
    transforms = list({node.source: node for node in of_column.values()}.values())
    if len(transforms) == 1 and (direction := _direction(fit, transforms[0])):
        return list(of_column), direction
    raise InputError(
        f"[model] signs names '{driver}', which is not one term of the model, nor acts one way through one. "
        f"{suggest(driver, blueprint.names)}"
    )


def _direction(fit: Fit, node: Node) -> int:
    """Which way a transform moves when its column's present value rises; 0 if both ways."""
    design, (name,) = fit.design, node.columns
    values = design.frame.columns[name]
    if isinstance(values, Labels):
        return 0
    step = np.nanstd(values) * 1e-6
    raised = replace(design.frame, columns={**design.frame.columns, name: values + step})
    scope = replace(design.scope, frame=raised, substitute=lambda _, __, earlier: earlier - step)
    moves = np.nan_to_num(scope.numbers(node) - design.scope.numbers(node))
    moves = (
        moves if moves.any() else np.nan_to_num(np.diff(design.scope.numbers(node)[np.argsort(values[design.rows])]))
    )
    return int(moves.max() > 0) - int(moves.min() < 0)


@check(
    "fit",
    "Exact fit",
    finding="The response is a restatement of the predictors",
    asks="Is the response simply a function of the predictors?",
    advice="Remove the predictor that is a part or a restatement of the response.",
    needs=[predictors],
    calibrated=deciding(warn_below=1e-8, fail_below=1e-24),
    has_p=False,
    r="1 - summary(m)$r.squared",
)
def exact_fit(fit: Fit) -> Measurement:
    """The share of the variation left unexplained. Residuals that are only rounding error count as zero."""
    left = fit.sse / (fit.ssr + fit.sse)
    summary = f"the share of variation left unexplained is {number(left, 2)}"
    return Measurement(left, summary="the predictors reproduce the response exactly" if fit.exact else summary)
