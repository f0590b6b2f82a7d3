"""The catalogue. Checks measure; they never see a threshold."""

from types import ModuleType

from regdiag.checks import (
    data,
    dimensions,
    fit,
    heteroscedasticity,
    independence,
    influence,
    linearity,
    monitoring,
    multicollinearity,
    normality,
    performance,
    stability,
    stationarity,
    submitted,
)
from regdiag.checks.declare import Check
from regdiag.records.rules import AREA_TITLES


def _declared_in(*modules: ModuleType) -> list[Check]:
    found = [value for module in modules for value in vars(module).values() if isinstance(value, Check)]
    return sorted(found, key=lambda check: list(AREA_TITLES).index(check.info.area))


VALIDATION = _declared_in(
    data,
    influence,
    fit,
    linearity,
    stability,
    heteroscedasticity,
    independence,
    dimensions,
    normality,
    multicollinearity,
    stationarity,
    performance,
    submitted,
)
MONITORING = _declared_in(monitoring)
CATALOGUE = {check.info.id: check for check in VALIDATION + MONITORING}
