"""Areas, thresholds, and what the catalogue says about a check."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Area = Literal[
    "data",
    "influence",
    "fit",
    "linearity",
    "stability",
    "heteroscedasticity",
    "independence",
    "normality",
    "multicollinearity",
    "stationarity",
    "performance",
]
AREA_TITLES: dict[Area, str] = {
    "data": "Data",
    "influence": "Influence",
    "fit": "Fit",
    "linearity": "Linearity",
    "stability": "Stability",
    "heteroscedasticity": "Constant variance",
    "independence": "Independence",
    "normality": "Normality",
    "multicollinearity": "Multicollinearity",
    "stationarity": "Stationarity",
    "performance": "Performance",
}
Role = Literal["decides", "supports"]
Probability = Annotated[float, Meta(gt=0, le=1)]
Limit = Annotated[float, Meta(ge=-1e300, le=1e300)]
Size = Annotated[float, Meta(ge=0, le=1e300)]


class Thresholds(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A level is reached when its p and effect conditions both hold, or when a limit is crossed."""

    warn_p: Probability | None = None
    fail_p: Probability | None = None
    warn_effect: Size | None = None
    fail_effect: Size | None = None
    warn_above: Limit | None = None
    fail_above: Limit | None = None
    warn_below: Limit | None = None
    fail_below: Limit | None = None


class Rule(Thresholds, frozen=True):
    """Default thresholds under one policy. With `at_alpha`, that level's p is the policy's alpha."""

    role: Role = "supports"
    at_alpha: Literal["warn", "fail"] | None = None


OVERWHELMING_P = 1e-6


def deciding(**thresholds: float) -> Rule:
    return Rule(role="decides", **thresholds)  # type: ignore[arg-type]


def supporting(material: float | None = None) -> Rule:
    """Warns at alpha. Overwhelming evidence of an effect of size `material` fails, which lifts a passing area."""
    return Rule(at_alpha="warn", fail_p=None if material is None else OVERWHELMING_P, fail_effect=material)


AT_ALPHA = Rule(role="decides", at_alpha="fail")
INFORMATION = Rule()


class CheckInfo(Struct, frozen=True, kw_only=True):
    """A check's declaration, without its code."""

    id: str
    area: Area
    title: str
    asks: str
    method: str
    advice: str
    calibrated: Rule
    textbook: Rule
    has_p: bool
    effect: str = ""
    finding: str = ""
    r: str = ""
    reference: str = ""
    wants_rejection: bool = False
