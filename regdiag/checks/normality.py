"""Are the errors normal enough for the intervals to hold?"""

import numpy as np
from scipy import special, stats
from statsmodels.stats import diagnostic, stattools

from regdiag.checks.declare import check, residuals
from regdiag.model.fit import Fit, shared
from regdiag.model.profile import sorted_residuals
from regdiag.records.measurement import Measurement
from regdiag.records.rules import AT_ALPHA, deciding, supporting
from regdiag.records.wording import number, percent
from regdiag.stats.describe import shape
from regdiag.stats.tails import chi2_tail

ADVICE = "Try a transformed response. The coefficients stay valid, but prediction intervals do not."
GAP = "largest gap from the normal distribution"
SHAPIRO_ROWS = 5000
EXACT_KS_ROWS = 10_000


def enough_rows(fit: Fit) -> str:
    return residuals(fit) or ("It needs at least eight rows." if fit.n < 8 else "")


@shared
def _scores(fit: Fit) -> np.ndarray:
    ordered = sorted_residuals(fit)
    return np.asarray((ordered - ordered.mean()) / ordered.std(ddof=1))


@shared
def _lilliefors(fit: Fit) -> tuple[float, float]:
    distance, p = diagnostic.lilliefors(_scores(fit), pvalmethod="approx")
    return float(distance), float(p)


@shared
def _shapiro(fit: Fit) -> tuple[float, float]:
    test = stats.shapiro(_scores(fit))
    return float(test.statistic), float(test.pvalue)


def _against_normal(fit: Fit, statistic: float, p: float, **more: str) -> Measurement:
    gap = _lilliefors(fit)[0]
    summary = f"the residuals' distribution is at most {percent(gap)} away from the normal"
    return Measurement(statistic, p, gap, summary, **more)  # type: ignore[arg-type]


@check(
    "normality",
    "Shape of the errors",
    asks="Are the errors skewed or heavy-tailed enough to matter?",
    advice=ADVICE,
    needs=[enough_rows],
    calibrated=deciding(warn_p=0.02, warn_effect=0.75),
    textbook=supporting(),
    effect="skewness, or 3/8 of excess kurtosis",
    r="shapiro.test(e); tseries::jarque.bera.test(e)",
)
def error_shape(fit: Fit) -> Measurement:
    """Shapiro-Wilk, or Jarque-Bera above 5,000 rows, with the size of the skewness and the excess kurtosis."""
    skew, kurtosis = shape(fit.residuals)
    jarque_bera = fit.n * (skew**2 + kurtosis**2 / 4) / 6
    test = _shapiro(fit) if fit.n <= SHAPIRO_ROWS else (jarque_bera, chi2_tail(jarque_bera, 2))
    return Measurement(
        *test,
        max(abs(skew), 0.375 * kurtosis),
        f"the residuals have a skewness of {skew:.2f} and an excess kurtosis of {kurtosis:.2f}".replace("-", "−"),
        {"skewness": skew, "excess_kurtosis": kurtosis},
        "Shapiro-Wilk" if fit.n <= SHAPIRO_ROWS else "Jarque-Bera",
        blind_spot=f"{fit.n} rows would reliably show only strong skewness" if fit.n < 50 else "",
    )


@check(
    "normality",
    "Shapiro-Wilk",
    asks="Do the ordered residuals line up with normal quantiles?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=supporting(material=0.08),
    textbook=AT_ALPHA,
    effect=GAP,
    r="shapiro.test(e)",
    reference="Shapiro and Wilk (1965); Royston (1995)",
)
def shapiro_wilk(fit: Fit) -> Measurement:
    """W, with Royston's p-value, which holds up to 5,000 rows."""
    too_many = f"Its p-value is unreliable above {SHAPIRO_ROWS:,} rows." * (fit.n > SHAPIRO_ROWS)
    return _against_normal(fit, *_shapiro(fit), informational=too_many)


@check(
    "normality",
    "Anderson-Darling",
    asks="Does the residuals' distribution match the normal, above all in the tails?",
    advice=ADVICE,
    needs=[enough_rows],
    calibrated=supporting(material=0.08),
    textbook=AT_ALPHA,
    effect=GAP,
    r="nortest::ad.test(e)",
    reference="D'Agostino and Stephens (1986)",
)
def anderson_darling(fit: Fit) -> Measurement:
    """A², with the mean and standard deviation estimated."""
    z = _scores(fit)
    statistic, p = diagnostic.normal_ad(z)
    if max(-z[0], z[-1]) > 5.5:  # statsmodels takes the log of 1 - Φ(z), which loses its digits and then overflows
        statistic = -fit.n - np.mean((2 * np.arange(fit.n) + 1) * (special.log_ndtr(z) + special.log_ndtr(-z[::-1])))
        adjusted = min(statistic * (1 + 0.75 / fit.n + 2.25 / fit.n**2), 13)
        p = np.exp(1.2937 - 5.709 * adjusted + 0.0186 * adjusted**2) if adjusted > 0.6 else p
    return _against_normal(fit, statistic, p)


@check(
    "normality",
    "Kolmogorov-Smirnov",
    asks="How far is the residuals' distribution from a normal one?",
    advice="Rely on Lilliefors: this p-value ignores that the mean and spread were estimated, so it rarely rejects.",
    needs=[residuals],
    calibrated=supporting(material=0.08),
    textbook=supporting(),
    effect=GAP,
    r='ks.test(scale(e), "pnorm", exact = TRUE)',
    reference="Kolmogorov (1933)",
)
def kolmogorov_smirnov(fit: Fit) -> Measurement:
    """D of the standardised residuals. The p-value is exact up to 10,000 rows, and a corrected limit beyond."""
    distance, root = _lilliefors(fit)[0], np.sqrt(fit.n)
    if fit.n <= EXACT_KS_ROWS:
        return _against_normal(
            fit, distance, stats.kstwo.sf(distance, fit.n), variant="exact, not corrected for estimation"
        )
    p = special.kolmogorov(root * distance + 1 / (6 * root) + (root * distance - 1) / (4 * fit.n))
    return _against_normal(fit, distance, p, variant="asymptotic, not corrected for estimation")


@check(
    "normality",
    "Lilliefors",
    asks="How far is the residuals' distribution from the best-fitting normal one?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=supporting(material=0.08),
    textbook=AT_ALPHA,
    effect=GAP,
    r="nortest::lillie.test(e)",
    reference="Lilliefors (1967); Dallal and Wilkinson (1986)",
)
def lilliefors(fit: Fit) -> Measurement:
    """The same D, with a p-value that allows for the estimated mean and spread."""
    distance, p = _lilliefors(fit)
    return _against_normal(fit, distance, p, p_bound=">" if p >= 0.99 else "")


@check(
    "normality",
    "Jarque-Bera",
    asks="Are the skewness and kurtosis those of a normal distribution?",
    advice=ADVICE,
    needs=[residuals],
    calibrated=supporting(material=2),
    textbook=AT_ALPHA,
    effect="skewness, or 3/8 of excess kurtosis",
    r="tseries::jarque.bera.test(e)",
    reference="Jarque and Bera (1987)",
)
def jarque_bera(fit: Fit) -> Measurement:
    """n(S² + (K − 3)²/4)/6."""
    statistic, p, skew, kurtosis = stattools.jarque_bera(_scores(fit))
    summary = f"the skewness is {number(skew, 2)} and the excess kurtosis {number(kurtosis - 3, 2)}"
    return Measurement(statistic, p, max(abs(skew), 0.375 * (kurtosis - 3)), summary)
