"""What a flagged area most likely means, and what it threatens."""

from dataclasses import dataclass

from regdiag.records.rules import Area

BOTH = ("inference", "prediction")


@dataclass(frozen=True)
class Cause:
    id: str
    title: str
    consequence: str
    threatens: tuple[str, ...]


CAUSES: dict[Area, Cause] = {
    "data": Cause(
        "data_quality", "The data has problems", "Every result is only as sound as the rows behind it.", BOTH
    ),
    "influence": Cause(
        "influential_rows",
        "A few rows appear to drive the fit",
        "The coefficients and their significance describe those rows as much as the rest.",
        BOTH,
    ),
    "fit": Cause(
        "weak_fit", "The model's explanation is weak", "The coefficients are a poor basis for decisions.", BOTH
    ),
    "linearity": Cause(
        "missing_curve",
        "The formula probably lacks a curve or an interaction",
        "Predictions are biased in parts of the range, and the slopes are averages that hold nowhere in particular.",
        BOTH,
    ),
    "stability": Cause(
        "structural_break",
        "The relation appears to change within the sample",
        "The coefficients mix two regimes, so they describe neither, and predictions for the later one are biased.",
        BOTH,
    ),
    "heteroscedasticity": Cause(
        "unequal_variance",
        "The errors appear to have unequal variance",
        "The coefficients stay unbiased, but classical standard errors, p-values and prediction intervals are wrong.",
        ("inference",),
    ),
    "independence": Cause(
        "dependent_errors",
        "The errors appear to be correlated",
        "The coefficients stay unbiased but are inefficient, and classical standard errors, p-values and intervals "
        "cannot be trusted.",
        ("inference",),
    ),
    "normality": Cause(
        "non_normal_errors",
        "The errors appear skewed or heavy-tailed",
        "The coefficients stay unbiased, but prediction intervals are wrong, as are p-values in a small sample.",
        ("inference",),
    ),
    "multicollinearity": Cause(
        "collinear_terms",
        "Some predictors appear to overlap",
        "Their separate effects cannot be told apart, and their signs may be arbitrary. "
        "Predictions are little affected.",
        ("inference",),
    ),
    "stationarity": Cause(
        "spurious_regression",
        "The regression may be spurious",
        "Series that wander can fit one another well by chance: R² and the p-values mean nothing, and forecasts drift.",
        BOTH,
    ),
    "performance": Cause(
        "poor_forecasts",
        "The model predicts unseen periods or rows poorly",
        "Its projections cannot be relied on as they stand.",
        ("prediction",),
    ),
}
DEPENDENCE_WITH_LAG = (
    "With a lag of the response among the predictors, correlated errors bias the coefficients themselves."
)
MITIGATED = "The declared standard errors allow for this, so p-values hold. Prediction intervals are still in doubt."
ALL_CLEAR: dict[Area, str] = {
    "influence": "No group of rows pulls the fit away from the rest",
    "linearity": "No curve or interaction is missing, beyond chance",
    "stability": "No shift in the coefficients shows at any date, beyond chance",
    "heteroscedasticity": "The spread of the errors is even, within chance",
    "independence": "The errors show no correlation beyond chance",
}
