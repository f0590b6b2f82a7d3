"""Overlap between design columns, all from the k x k triangle: statsmodels would refit the rows for each VIF."""

import numpy as np
from scipy.linalg import lapack

from regdiag.model.blueprint import TermColumns
from regdiag.model.fit import Fit, shared
from regdiag.stats.linear import triangle_of


def inflation(fit: Fit, terms: list[TermColumns], apart: bool) -> list[float]:
    """The log GVIF of each term within `terms`. With `apart`, terms that share a variable with it are left out."""
    centred = fit.triangle[int(fit.intercept) :]

    def factors(model: list[TermColumns]) -> tuple[np.ndarray, np.ndarray, dict[TermColumns, slice]]:
        columns = np.hstack([centred[:, term.columns] for term in model])
        columns = columns / np.linalg.norm(columns, axis=0)
        ends = np.cumsum([term.width for term in model])
        places = {term: slice(end - term.width, end) for term, end in zip(model, ends, strict=True)}
        return columns, lapack.dtrtri(triangle_of(columns))[0], places

    def log_volume(vectors: np.ndarray) -> float:
        lengths = np.linalg.norm(vectors, axis=0) if vectors.shape[1] == 1 else triangle_of(vectors).diagonal()
        return float(2 * np.log(np.abs(lengths)).sum())

    whole, logs = factors(terms), []
    for term in terms:
        model = [each for each in terms if each is term or not each.variables & term.variables] if apart else terms
        columns, inverse, places = whole if len(model) == len(terms) else factors(model)
        logs.append(
            max(log_volume(columns[:, places[term]]) + log_volume(inverse[places[term]].T), 0) if term.width else 0
        )
    return logs


@shared
def own_inflation(fit: Fit) -> list[float]:
    """GVIF^(1/df) of each term, against the terms made from other variables."""
    terms = fit.design.blueprint.terms
    return [
        float(np.exp(log / max(term.width, 1))) for term, log in zip(terms, inflation(fit, terms, True), strict=True)
    ]


@shared
def correlations(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The design columns that vary, and their correlation matrix."""
    if fit.intercept:
        covariance = fit.triangle[1:].T @ fit.triangle[1:]
    else:
        totals = fit.basis.sum(axis=0) @ fit.triangle
        covariance = fit.triangle.T @ fit.triangle - np.outer(totals, totals) / fit.n
    varying = np.flatnonzero(covariance.diagonal() > 1e-24 * np.sum(fit.triangle**2, axis=0))
    scales = np.sqrt(covariance.diagonal()[varying])
    return varying, np.clip(covariance[np.ix_(varying, varying)] / np.outer(scales, scales), -1, 1)
