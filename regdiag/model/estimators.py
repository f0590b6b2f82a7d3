"""From a design to a fit."""

from typing import NoReturn

import numpy as np
from scipy import linalg, optimize
from statsmodels.regression.linear_model import OLS

from regdiag.errors import InputError
from regdiag.model import whitening
from regdiag.model.covariance import convention_of
from regdiag.model.design import Design
from regdiag.model.fit import Fit
from regdiag.model.whitening import Whitening
from regdiag.records.wording import exact, listing

ALIASED = 1e-12  # of a unit-length column; NIST's Filip design, which is of full rank, reaches 1e-8
DESCRIPTIONS = {
    "ols": "ordinary least squares",
    "mle": "Gaussian maximum likelihood",
    "wls": "weighted least squares",
    "gls": "generalised least squares",
    "ar1": "maximum likelihood with AR(1) errors",
    "nls": "nonlinear least squares",
}


def fit_model(design: Design) -> Fit:
    model = design.plan.model
    if model.estimator == "nls":
        return _nonlinear(design)
    if design.weights is not None:
        return _least_squares(design, whitening.weighted(design.weights))
    if model.omega:
        return _least_squares(design, whitening.from_omega(model.omega, design))
    ordinary = _least_squares(design, whitening.UNCHANGED)
    if model.estimator != "ar1" or ordinary.exact:
        return ordinary
    design.scope.timeline("The ar1 estimator", serial=True)
    errors = whitening.autoregressive(ordinary.timeline, model.ar_lag, ordinary.basis, ordinary.residuals)
    del ordinary
    return _least_squares(design, errors)


def _least_squares(design: Design, errors: Whitening, at: np.ndarray | None = None) -> Fit:
    """`at` holds the converged coefficients of a curve, which is then fitted through its Jacobian."""
    blueprint, scope = design.blueprint, design.scope
    x = errors.apply(blueprint.matrix(scope, at))
    y = errors.apply(design.y if at is None else design.y - blueprint.mean(scope, at) + x @ at)
    with np.errstate(all="ignore"):
        scales = np.sqrt(np.einsum("ij,ij->j", x, x))
    if not np.all(scales < 1e140):
        raise InputError(
            f"{blueprint.labels[int(np.argmin(scales < 1e140))]} is too large to compute with. Rescale it."
        )
    x /= np.where(scales > 0, scales, 1)
    basis, triangle = linalg.qr(x, mode="economic", overwrite_a=True, check_finite=False)
    if (aliased := np.abs(triangle.diagonal()) < ALIASED).any():
        _refuse_aliased(design, triangle, int(aliased.argmax()))
    effects = y @ basis
    residuals = y - basis @ effects
    correction = residuals @ basis
    effects += correction
    residuals -= basis @ correction
    sse = float(residuals @ residuals)
    scaled, log_likelihood = _solve(triangle, effects, sse, len(y))
    if np.sqrt(sse) < 1e-14 * np.abs(scaled).sum():  # what is left is rounding
        residuals, sse = np.zeros_like(y), 0.0
    coefficients = scaled / scales if at is None else at
    basis.flags.writeable = residuals.flags.writeable = False
    return Fit(
        design=design,
        whitening=errors,
        convention=convention_of(design),
        coefficients=coefficients,
        basis=basis,
        triangle=triangle * scales,
        effects=effects,
        residuals=residuals,
        fitted=blueprint.mean(scope, coefficients),
        sse=sse,
        log_likelihood=log_likelihood + errors.log_jacobian if sse else None,
    )


def _solve(triangle: np.ndarray, effects: np.ndarray, sse: float, n: int) -> tuple[np.ndarray, float]:
    """statsmodels fits the k + 1 rows that the QR factorisation leaves, which have the same solution and SSE.

    Given all n rows it would factorise them twice more, and that would take longer than all the checks.
    """
    pivots = triangle.diagonal()
    model = OLS(
        np.append(effects / pivots, np.sqrt(sse)),
        np.vstack([triangle / pivots[:, None], np.zeros(len(pivots))]),
        hasconst=False,
    )
    model.nobs = float(n)
    results = model.fit(method="qr")
    with np.errstate(divide="ignore"):
        return np.asarray(results.params), float(results.llf)


def _refuse_aliased(design: Design, triangle: np.ndarray, column: int) -> NoReturn:
    labels = design.blueprint.labels
    weights = linalg.solve_triangular(triangle[:column, :column], triangle[:column, column]) if column else []
    partners = [labels[at] for at in np.flatnonzero(np.abs(weights) > 1e-7)]
    if design.blueprint.formula.curve:
        others = f"from {listing(partners)}" if partners else "at all"
        raise InputError(
            f"The fit did not converge: the data cannot tell {labels[column]} {others}. Try other [model.start] values."
        )
    if partners in ([], ["Intercept"]):
        value = design.blueprint.matrix(design.scope)[0, column]
        cause = f"{labels[column]} is {exact(value)} in every row used"
    else:
        named = listing(["the intercept" if label == "Intercept" else label for label in partners], 12)
        cause = f"{labels[column]} is an exact combination of {named}"
    raise InputError(f"The model cannot be estimated, because its design is singular: {cause}. Remove a term at fault.")


def _nonlinear(design: Design) -> Fit:
    """statsmodels has no nonlinear least squares."""
    blueprint, scope = design.blueprint, design.scope
    with np.errstate(all="ignore"):
        solution = optimize.least_squares(
            lambda at: np.nan_to_num(blueprint.mean(scope, at) - design.y, nan=1e100, posinf=1e100, neginf=-1e100),
            np.array(list(design.plan.model.start.values())),
            jac=lambda at: np.nan_to_num(blueprint.matrix(scope, at), posinf=0, neginf=0),
            method="lm",
            x_scale="jac",
            ftol=1e-14,
            xtol=1e-14,
            gtol=1e-12,
            max_nfev=2000,
        )
    at = solution.x
    if solution.success and np.isfinite(blueprint.matrix(scope, at)).all():
        fit = _least_squares(design, whitening.UNCHANGED, at)
        # Bates and Watts's relative offset: one more step must be negligible beside the residuals.
        step = np.linalg.norm((design.y - fit.fitted) @ fit.basis)
        if step <= 1e-4 * np.sqrt(fit.sse) + 1e-10 * np.linalg.norm(design.y):
            return fit
    raise InputError("The nonlinear fit did not converge. Try other [model.start] values, or a simpler curve.")
