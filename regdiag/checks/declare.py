"""How a check is declared. The config schema, the catalogue and the report's wording all derive from this."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from regdiag.model.fit import Fit
from regdiag.records.measurement import Measurement
from regdiag.records.rules import INFORMATION, Area, CheckInfo, Rule

# A need returns the reason that a check does not apply, or "" if it does.
Need = Callable[[Any], str]
Lags = Annotated[int, Meta(ge=1, le=1000, description="Lags tested; by default from the frequency and length.")]
LagsFromZero = Annotated[int, Meta(ge=0, le=1000, description="Lags allowed for; by default from the length.")]


@dataclass(frozen=True)
class Check:
    info: CheckInfo
    measure: Callable[..., Measurement]
    needs: Sequence[Need]

    @property
    def options(self) -> list[inspect.Parameter]:
        parameters = inspect.signature(self.measure).parameters.values()
        return [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]


def check(
    area: Area,
    title: str,
    *,
    asks: str,
    advice: str,
    needs: Sequence[Need] = (),
    calibrated: Rule = INFORMATION,
    textbook: Rule | None = None,
    has_p: bool = True,
    effect: str = "",
    finding: str = "",
    r: str = "",
    reference: str = "",
    wants_rejection: bool = False,
) -> Callable[[Callable[..., Measurement]], Check]:
    """The function's name is the id, its docstring the method, and its keyword-only parameters the options.

    `effect` names the unit of the effect size. `textbook` defaults to the calibrated rule. A check with a
    `finding` title is a cause in its own right; the others are evidence for their area's cause.
    """

    def declare(measure: Callable[..., Measurement]) -> Check:
        info = CheckInfo(
            id=measure.__name__,
            area=area,
            title=title,
            asks=asks,
            method=" ".join((measure.__doc__ or "").split()),
            advice=advice,
            calibrated=calibrated,
            textbook=textbook or calibrated,
            has_p=has_p,
            effect=effect,
            finding=finding,
            r=r,
            reference=reference,
            wants_rejection=wants_rejection,
        )
        return Check(info, measure, needs)

    return declare


def residuals(fit: Fit) -> str:
    if fit.exact:
        return "The fit is exact, so there are no residuals to test."
    return "Fewer than three degrees of freedom are left to test." if fit.df_resid < 3 else ""


def dates(fit: Fit) -> str:
    return "" if fit.design.timeline else "No time column was named, so row order means nothing."


def neighbours(fit: Fit) -> str:
    if reason := dates(fit):
        return reason
    if fit.timeline.repeats:
        return "Times repeat and no entity was named, so rows have no neighbours in time."
    return "Too few rows follow one another in time." if fit.timeline.follows.sum() < 4 else ""


def one_series(fit: Fit) -> str:
    return neighbours(fit) or ("It is defined for one series, not a panel." if len(fit.timeline.starts) > 1 else "")


def predictors(fit: Fit) -> str:
    return "" if fit.k > fit.intercept else "The model has no predictors."


def linear(fit: Fit) -> str:
    return "It is defined for a model that is linear in its coefficients." if fit.design.blueprint.formula.curve else ""
