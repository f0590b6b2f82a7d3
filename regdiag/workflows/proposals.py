"""What to try for each kind of defect, written as settings that the user can paste."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from regdiag.config import overlaid
from regdiag.formula.expressions import parse_expression
from regdiag.formula.tree import Node, literal, quoted
from regdiag.model.design import Variable
from regdiag.model.fit import Fit
from regdiag.model.profile import binned, has_lagged_response
from regdiag.records.results import FLAGGED, CheckResult
from regdiag.records.rules import Area
from regdiag.records.wording import listing, the
from regdiag.stats.linear import standardised
from regdiag.workflows.weights import constant, weights_for

MAX_NEW_DUMMIES = 100
POWERS = {
    0.5: ("sqrt({})", "square root"),
    0: ("log({})", "logarithm"),
    -0.5: ("I(-1 / sqrt({}))", "inverse square root"),
    -1: ("I(-1 / {})", "inverse"),
}
Found = dict[str, CheckResult]


@dataclass(frozen=True)
class Proposal:
    title: str
    settings: dict[str, dict[str, Any]]
    cost: float = 0  # parameters that were chosen from the data, besides the coefficients
    log_slope: float | None = 0  # the mean log derivative of a new response; None if likelihoods are not comparable

    def then(self, more: "Proposal") -> "Proposal":
        settings = {section: keys for section, keys in overlaid(self.settings, more.settings).items() if keys}
        slope = None if self.log_slope is None or more.log_slope is None else self.log_slope + more.log_slope
        title = self.title if more.title in self.title else f"{self.title}, and {more.title[0].lower()}{more.title[1:]}"
        return Proposal(title, settings, self.cost + more.cost, slope)


def proposals_for(area: Area, fit: Fit, checks: Sequence[CheckResult]) -> list[Proposal]:
    found = {check.id: check for check in checks if check.area == area and check.statistic is not None}
    proposals = PROPOSERS[area](fit, found) if area in PROPOSERS and not fit.exact else []
    nonlinear = fit.design.blueprint.formula.curve is not None
    return [each for each in proposals if not (nonlinear and "formula" in each.settings.get("model", {}))]


def _lead(found: Found, id: str) -> dict[str, Any]:
    """What a scan pointed to. If another check of its area is what is flagged, it is still the best guess."""
    others = [
        c for c in found.values() if c.role == "decides" and c.status in FLAGGED and c.id != id and c.rule.tried > 1
    ]
    return found[id].values if id in found and (found[id].status in FLAGGED or not others) else {}


def _formula(
    fit: Fit,
    title: str,
    add: Sequence[str] = (),
    rewrite: Callable[[Node], str | None] = lambda atom: atom.source,
    response: str | None = None,
    cost: float = 0,
    log_slope: float | None = 0,
) -> Proposal:
    """`rewrite` gives each atom's new text, or None to drop the terms that hold it."""
    formula = fit.design.blueprint.formula
    terms = [[rewrite(atom) for atom in term] for term in formula.terms]
    kept = [":".join(filter(None, term)) for term in terms if all(term)]
    right = " + ".join(dict.fromkeys([*["0"] * (not formula.intercept), *kept, *add])) or "1"
    texts = [f"{response or formula.response.source} ~ {right}"]
    if response is None and set(kept) <= set(formula.parts):  # the user's own wording may be far shorter, as with a dot
        dropped = [part for part in formula.parts if part not in (*kept, "0", "1")]
        texts.insert(0, " + ".join([" - ".join([fit.plan.model.formula.strip(), *dropped]), *add]))
    return Proposal(title, {"model": {"formula": min(texts, key=len)}}, cost, log_slope)


def _without(sources: set[str]) -> Callable[[Node], str | None]:
    return lambda atom: None if atom.source in sources else atom.source


def _variable(fit: Fit, source: str) -> Variable:
    return next(variable for variable in fit.design.numeric if variable.node.source == source)


def _inner(node: Node) -> str:
    return node.operands[0].source if node.calls("I") else node.source


def _linearity(fit: Fit, found: Found) -> Iterator[Proposal]:
    curve = _lead(found, "curvature")
    if curve.get("kind") == "product":
        yield _formula(fit, f"Add {curve['shape']}", [":".join(curve["variables"])])
    elif curve.get("variables"):
        yield from _curves(fit, _variable(fit, curve["variables"][0]), curve["kind"])
    # A curve over the whole range shows in the tails too, and needs no hinge.
    tail, whole = found.get("tail_bend"), (found["curvature"].statistic or 0) if curve else 0
    if tail and tail.status in FLAGGED and (tail.statistic or 0) > whole / 2:
        yield _hinge(fit, _variable(fit, tail.values["variables"][0]), tail.values["side"])
    yield from _new_scale(fit, found)
    if curve.get("kind") == "fitted" and 1 < len(fit.design.numeric) <= 6:
        sources = [variable.node.source for variable, bins in binned(fit) if len(bins.counts) > 2]
        products = [f"I({a}^2)" if a == b else f"{a}:{b}" for at, a in enumerate(sources) for b in sources[at:]]
        yield _formula(fit, "Add the squares and products of the predictors", products)


def _curves(fit: Fit, variable: Variable, kind: str) -> Iterator[Proposal]:
    node, label = variable.node, variable.label
    square, cube = f"I({node.source}^2)", f"I({node.source}^3)"
    if kind == "square":
        yield _formula(fit, f"Add the square of {label}", [square])
    elif kind == "cube":
        yield _formula(fit, f"Add the square and the cube of {label}", [square, cube])
    if node.kind == "column" and variable.values.min() > 0:
        logged = f"log({node.source})"
        yield _formula(
            fit, f"Replace {label} by its logarithm", rewrite=lambda a: logged if a.source == node.source else a.source
        )
    if fit.df_resid >= 60:
        spline = f"ns({_inner(node)}, df={8 if kind == 'steps' else 4})"
        alone = {
            term[0].source
            for term in fit.design.blueprint.formula.terms
            if len(term) == 1 and term[0].reads == node.reads
        }
        crossed = {atom.source for term in fit.design.blueprint.formula.terms if len(term) > 1 for atom in term}
        if not alone & crossed:
            yield _formula(fit, f"Fit a spline in {label}", [spline], _without(alone))


def _hinge(fit: Fit, variable: Variable, side: str) -> Proposal:
    """A change of slope or a step, whichever fits better, at the best of a few knots in that tail."""
    x, text, sign = variable.values, _inner(variable.node), 1 if side == "highest" else -1
    shares = np.array([0.8, 0.9, 0.93, 0.95, 0.96, 0.97, 0.98, 0.99])
    knots = [constant(knot, x.std() / 10) for knot in np.quantile(x, shares if sign > 0 else 1 - shares)]

    def strength(knot: str, step: bool) -> float:
        beyond = np.maximum(sign * (x - float(knot)), 0)
        tests = fit.addition(fit.whitening.apply(np.sign(beyond) if step else beyond))
        return tests[0].f if tests else 0

    knot, step = max(product(knots, (False, True)), key=lambda choice: strength(*choice))
    word, comparison, function = ("above", ">", "pmax") if sign > 0 else ("below", "<", "pmin")
    if step:
        return _formula(
            fit,
            f"Let the level shift where {variable.label} is {word} {knot}",
            [f"I({text} {comparison} {knot})"],
            cost=1,
        )
    return _formula(
        fit, f"Let the slope of {variable.label} change {word} {knot}", [f"{function}({text}, {knot})"], cost=1
    )


def _new_scale(fit: Fit, _: Found) -> Iterator[Proposal]:
    """The Box-Cox choice among the usual powers, if it beats the response as it is."""
    y, response = fit.design.y, fit.design.blueprint.formula.response
    if y.min() <= 0 or any(node.calls("log", "sqrt", "diff", "log10", "logit") for node in response.walk()):
        return
    logs = np.log(y)
    relative = logs - logs.mean()

    def squares(power: float) -> float:
        z = fit.whitening.apply(np.expm1(power * relative) / power if power else relative)
        return float(z @ z - np.sum((z @ fit.basis) ** 2))

    fits = {power: squares(power) for power in (1, *POWERS)}
    power = min(
        fits, key=lambda each: fit.n * np.log(max(fits[each], 1e-300)) + 4 * (each not in (0, 1)) - 4 * (each == 1)
    )
    if power != 1:
        template, name = POWERS[power]
        slope = (power - 1) * logs.mean() + np.log(abs(power) or 1)
        inner = response.source if response.precedence == 9 else f"({response.source})"
        yield _formula(
            fit, f"Model the {name} of {response.label}", response=template.format(inner), cost=1, log_slope=slope
        )


def _heteroscedasticity(fit: Fit, found: Found) -> Iterator[Proposal]:
    spread, current = _lead(found, "spread_scan"), fit.design.specification.weights
    if (
        spread
        and fit.plan.model.estimator in ("ols", "mle", "wls")
        and (weights := weights_for(fit, spread["variable"]))
    ):
        text = f"({current.source}) * {weights[0]}" if current else weights[0]
        title = f"Weight the rows by {spread['label']}"
        yield Proposal(title, {"model": {"estimator": "wls", "weights": text}}, weights[1])
    yield from _new_scale(fit, found)
    if not fit.convention.robust:
        yield Proposal("Use robust (HC3) standard errors", {"model": {"covariance": "HC3"}}, log_slope=None)


def _independence(fit: Fit, found: Found) -> Iterator[Proposal]:
    formula, entity = fit.design.blueprint.formula, fit.plan.data.entity
    for check in (found.get("common_shocks"), found.get("group_correlation"), found.get("ordered_dependence")):
        if check and check.status in FLAGGED:
            name = check.values["column"]
            if check.id == "ordered_dependence":
                curved = {atom.source for atom in formula.atoms if atom.reads == {(name, 0)}}
                yield _formula(fit, f"Fit a spline in {name}", [f"ns({quoted(name)}, df=4)"], _without(curved))
                continue
            if check.values["groups"] <= MAX_NEW_DUMMIES:
                yield _formula(fit, f"Add {name} as a factor", [f"C({quoted(name)})"])
            yield Proposal(
                f"Cluster the standard errors by {name}",
                {"model": {"covariance": "cluster", "cluster": name}},
                log_slope=None,
            )
    others = any(check.status in FLAGGED and "column" in check.values for check in found.values())
    if not (serial := _lead(found, "serial_scan")) or (others and found["serial_scan"].status not in FLAGGED):
        return
    lag = serial["lag"]
    if fit.plan.model.estimator in ("ols", "mle"):
        settings = {"estimator": "ar1", **({"ar_lag": lag} if lag > 1 else {})}
        yield Proposal("Fit AR(1) errors" + f" at lag {lag}" * (lag > 1), {"model": settings}, cost=1)
    if lag > 1 or not has_lagged_response(fit):
        yield _formula(
            fit,
            f"Add the response at lag {lag}",
            [f"lag({formula.response.source}, {lag})"],
            log_slope=0 if not entity else None,
        )
    if fit.timeline.season > 1 and lag % fit.timeline.season == 0:
        yield _formula(fit, "Add seasonal dummies", ["season()"])
    if (
        entity
        and len(fit.timeline.starts) <= MAX_NEW_DUMMIES
        and not any(entity in atom.columns for atom in fit.design.factors)
    ):
        yield _formula(fit, f"Add a fixed effect for each {entity}", [f"C({quoted(entity)})"])
    if fit.convention.name not in ("HAC", "cluster") and not has_lagged_response(fit):
        if entity:
            yield Proposal(
                f"Cluster the standard errors by {entity}", {"model": {"covariance": "cluster"}}, log_slope=None
            )
        else:
            lags = {"hac_lags": 2 * lag} if lag > 1 else {}
            yield Proposal(
                "Use HAC (Newey-West) standard errors", {"model": {"covariance": "HAC", **lags}}, log_slope=None
            )


def _stability(fit: Fit, found: Found) -> Iterator[Proposal]:
    if not (shift := _lead(found, "break_scan")):
        return
    formula, date = fit.design.blueprint.formula, shift["date"]
    after = f"during({literal(date)})"
    if shift["kind"] == "slope":
        yield _formula(
            fit, f"Let {shift['shifted']} and the level shift from {date}", [after, f"{shift['term']}:{after}"], cost=1
        )
    else:
        yield _formula(fit, f"Let the level shift from {date}", [after], cost=1)
    if shift["kind"] == "all" and fit.k <= MAX_NEW_DUMMIES:
        slopes = [f"{part}:{after}" for part in formula.parts if part not in ("0", "1")]
        yield _formula(fit, f"Let every coefficient shift from {date}", [after, *slopes], cost=1)
    if shift["kind"] == "level" and not any(node.calls("trend") for atom in formula.atoms for node in atom.walk()):
        yield _formula(fit, "Add a trend", ["trend()"])


def _influence(fit: Fit, found: Found) -> Iterator[Proposal]:
    flagged = [found[id] for id in ("influential_rows", "dominant_row") if id in found and found[id].status in FLAGGED]
    if rows := flagged[0].values.get("rows") if flagged else _lead(found, "influential_rows").get("rows"):
        yield _leaving_out(fit, rows, f"Leave out {the(len(rows), 'row')}, if in error")


def _leaving_out(fit: Fit, rows: Sequence[int], title: str) -> Proposal:
    return Proposal(
        title, {"data": {"exclude_rows": sorted({*fit.plan.data.exclude_rows, *map(int, rows)})}}, 3 * len(rows)
    )


def _stationarity(fit: Fit, _: Found) -> Iterator[Proposal]:
    levels = fit.design.blueprint.levels

    def differenced(atom: Node) -> str | None:
        if atom.source in levels:
            return atom.source
        steps = np.diff(np.asarray(fit.design.scope.value(atom)), axis=0)[fit.timeline.follows]
        return None if np.ptp(steps) <= 1e-9 * np.abs(steps).max() else f"diff({_inner(atom)})"  # a trend has gone

    response = f"diff({fit.design.blueprint.formula.response.source})"
    yield _formula(fit, "Model the differences", rewrite=differenced, response=response, log_slope=None)


def _multicollinearity(fit: Fit, found: Found) -> Iterator[Proposal]:
    overlap = _lead(found, "collinear_terms")
    by_name = {term.name: term for term in fit.design.blueprint.terms}
    terms = [by_name[name] for name in (overlap["term"], *overlap["partners"])] if overlap else []
    atoms = [
        term.atoms[0]
        for term in terms
        if len(term.atoms) == term.width == 1 and term.atoms[0] not in fit.design.factors
    ]
    for atom in atoms[:2]:
        yield _formula(fit, f"Drop {atom.label}", rewrite=_without({atom.source}))
    if len(atoms) < 2:
        return
    sources, names = {atom.source for atom in atoms}, listing(atom.label for atom in atoms)
    columns = [fit.design.scope.numbers(atom) for atom in atoms]
    loadings = np.linalg.eigh(np.corrcoef([standardised(column) for column in columns]))[1][:, -1]
    loadings *= np.sign(loadings[0])

    def combined(title: str, weights: list[str]) -> Proposal:
        text = parse_expression(" + ".join(weights).replace("+ -", "- "), str).source
        return _formula(fit, title, [f"I({text})"], _without(sources))

    spreads = [column.std() for column in columns]
    if max(spreads) < 1.5 * min(spreads):
        yield combined(
            f"Combine {names} into one term",
            ["-" * int(w < 0) + atom.source for w, atom in zip(loadings, atoms, strict=True)],
        )
    parts = [f"{weight:.3f} * scale({_inner(atom)})" for weight, atom in zip(loadings, atoms, strict=True)]
    yield combined(f"Replace {names} by their first principal component", parts)


def _data(fit: Fit, found: Found) -> Iterator[Proposal]:
    if "duplicates" in found and len(rows := found["duplicates"].values["rows"]):
        yield _leaving_out(fit, rows, f"Leave out {the(len(rows), 'repeated row')}")
    if codes := found["special_values"].values["suspected"] if "special_values" in found else []:
        whole = [int(code) if code == int(code) else code for code in codes]
        yield Proposal(
            f"Treat {listing(map(str, whole))} as missing",
            {"data": {"missing": [*fit.plan.data.missing, *whole]}},
            log_slope=None,
        )


PROPOSERS: dict[Area, Callable[[Fit, Found], Iterator[Proposal]]] = {
    "data": _data,
    "influence": _influence,
    "linearity": _linearity,
    "stability": _stability,
    "heteroscedasticity": _heteroscedasticity,
    "independence": _independence,
    "normality": _new_scale,
    "multicollinearity": _multicollinearity,
    "stationarity": _stationarity,
}
