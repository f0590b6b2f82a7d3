"""The one prediction routine: for new rows, backtests, scenarios and monitoring."""

from dataclasses import dataclass, fields

import numpy as np

from regdiag.data.frame import Frame
from regdiag.data.table import as_labels
from regdiag.errors import InputError
from regdiag.formula.evaluate import Scope
from regdiag.formula.expressions import parse_expression
from regdiag.formula.invert import Inverse
from regdiag.formula.parse import parse_formula
from regdiag.model.blueprint import Blueprint
from regdiag.model.fit import Fit, shared
from regdiag.records.frozen import Encoding, Equation
from regdiag.stats.describe import quadrature
from regdiag.stats.linear import blocks
from regdiag.stats.tails import critical_t

MAX_PATH = 5000
NUDGE = 1e-5  # small enough that a path responds linearly


@dataclass(frozen=True)
class Forecast:
    """Predictions for some rows of a frame, in the units of the response's column. NaN where inputs are missing."""

    rows: np.ndarray
    actual: np.ndarray
    prediction: np.ndarray
    se_fit: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    pi_low: np.ndarray
    pi_high: np.ndarray
    surprise: np.ndarray  # the error on the model's scale, in its own standard deviations
    novelty: np.ndarray  # the uncertainty of the mean, relative to that of the error

    def __getitem__(self, which: np.ndarray | slice) -> "Forecast":
        return Forecast(*(getattr(self, each.name)[which] for each in fields(self)))

    def __len__(self) -> int:
        return len(self.rows)

    @staticmethod
    def joined(parts: list["Forecast"]) -> "Forecast":
        """In the order of the frame's rows."""
        whole = Forecast(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Forecast)))
        return whole if np.all(np.diff(whole.rows) > 0) else whole[np.argsort(whole.rows, kind="stable")]

    @property
    def errors(self) -> np.ndarray:
        return np.asarray(self.actual - self.prediction)

    def scored(self) -> "Forecast":
        known = np.isfinite(self.errors) & np.isfinite(self.surprise)
        return self if known.all() else self[known]


@dataclass(frozen=True, eq=False)
class Predictor:
    blueprint: Blueprint
    encoding: Encoding
    equation: Equation

    @staticmethod
    def restored(encoding: Encoding, equation: Equation) -> "Predictor":
        parameters = equation.names if equation.nonlinear else []
        formula = parse_formula(encoding.formula, str, parameters=parameters)
        return Predictor(Blueprint(formula, encoding.levels, parameters), encoding, equation)

    @property
    def inverse(self) -> Inverse:
        return Inverse(self.blueprint.formula.response)

    @property
    def recursive(self) -> bool:
        """Whether a prediction depends on earlier values of the response."""
        target = self.inverse.target
        lagged = any(column == target.value and lag for column, lag in self.blueprint.formula.reads)
        return target.kind == "column" and (lagged or self.equation.rho != 0)

    def unseen(self, frame: Frame, rows: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
        """Each factor with categories that the model never saw: its label, the first of them, and the rows."""
        scope = Scope(frame, self.encoding.transforms, rows)
        found = []
        for atom in self.blueprint.formula.atoms:
            if atom.source in self.encoding.levels and (new := self.blueprint.codes(atom, scope) == -2).any():
                found.append((atom.label, as_labels(scope.value(atom)).text(int(new.argmax())), rows[new]))
        return found

    def refuse_unseen(self, frame: Frame, rows: np.ndarray) -> None:
        for label, level, where in self.unseen(frame, rows):
            raise InputError(
                f"{label} is '{level}' at {frame.locate(where[0])}, a category that the model was not fitted on. "
                "Map it to a known category, or leave those rows out."
            )

    def one_step(self, frame: Frame, rows: np.ndarray) -> Forecast:
        """Each row from the actual values before it."""
        parts = [rows[block] for block in blocks(len(rows), len(self.equation.names) // 4)] or [rows]
        return Forecast.joined([self._step(Scope(frame, self.encoding.transforms, part), part)[0] for part in parts])

    def dynamic(self, frame: Frame, rows: np.ndarray) -> Forecast:
        """Each entity's rows in turn, with predictions standing in for the response's lags.

        Beside the central path run nudged ones, one for the first error and one for each direction of the
        coefficients' uncertainty. How far they have drifted gives the width of the band.
        """
        if not self.recursive or not len(rows):
            return self.one_step(frame, rows)
        horizons = horizons_of(frame, rows)
        if horizons.max() > MAX_PATH:
            raise InputError(f"A projection that feeds on its own predictions is limited to {MAX_PATH:,} periods.")
        paths = np.full((2 + len(self.equation.names), len(rows)), np.nan)
        echoes = np.zeros(len(rows))

        def substitute(column: str, earlier: np.ndarray, values: np.ndarray) -> np.ndarray:
            if column != self.inverse.target.value:
                return values
            slots = np.minimum(np.searchsorted(rows, earlier), len(rows) - 1)
            return np.where(rows[slots] == earlier, paths[:, slots], values)

        parts = []
        for horizon in range(1, int(horizons.max()) + 1):
            slots = np.flatnonzero(horizons == horizon)
            scope = Scope(frame, self.encoding.transforms, rows[slots], substitute=substitute)
            before = echoes[slots - 1] if horizon > 1 else 0.0
            forecast, paths[:, slots], echoes[slots] = self._step(scope, rows[slots], horizon, before)
            parts.append(forecast)
        return Forecast.joined(parts)

    def common_variance(self, frame: Frame, rows: np.ndarray) -> float:
        """The variance that the coefficients' own error gives to the mean of these rows' standardised errors."""
        total = np.zeros(len(self.equation.names))
        for block in blocks(len(rows), len(total)):
            _, gradient, variance = self.linearised(Scope(frame, self.encoding.transforms, rows[block]))
            total += variance**-0.5 @ gradient
        return float(np.sum((total / len(rows) @ np.asarray(self.equation.covariance_root)) ** 2))

    def _step(
        self, scope: Scope, rows: np.ndarray, horizon: int = 1, echoes: np.ndarray | float = 0.0
    ) -> tuple[Forecast, np.ndarray, np.ndarray]:
        """The forecast, the value of every path, and the variance that earlier errors have left behind."""
        equation, inverse = self.equation, self.inverse

        def level(value: np.ndarray) -> np.ndarray:
            return _central(inverse(value, scope))

        with np.errstate(all="ignore"):
            means, gradient, variance = self.linearised(scope)
            mean, sigma = _central(means), equation.sigma or 1.0
            slope = (level(mean + NUDGE * sigma) - level(mean - NUDGE * sigma)) / (2 * NUDGE * sigma)
            slope = slope if inverse.curved else level(mean + sigma) / sigma - level(mean) / sigma
            spread, paths = gradient @ np.asarray(equation.covariance_root), np.empty(0)
            if scope.substitute:
                paths = inverse(means, scope) + np.zeros((2 + spread.shape[1], 1))
                first_error = np.sqrt(variance) * (horizon == 1)
                drift = (paths[1:] - paths[0]) / (NUDGE * slope)
                paths[1:] += NUDGE * slope * np.vstack([first_error, spread.T])
                spread, echoes = spread + drift[1:].T, echoes + drift[0] ** 2
            noise = np.sqrt(variance + echoes)
            se = np.sqrt(np.einsum("ij,ij->i", spread, spread))
            sd, t = np.hypot(se, noise), critical_t(equation.df)

            centre = level(mean)

            def bound(value: np.ndarray) -> np.ndarray:
                """Past a pole, such as that of 1 / y at zero, the response is unbounded."""
                side, found = np.sign(slope * (value - mean)), level(value)
                return np.where(side * (found - centre) < 0, side * np.inf, found) if inverse.curved else found

            nodes = list(zip(equation.smearing_nodes, equation.smearing_weights, strict=True))

            def smeared(value: np.ndarray) -> np.ndarray:
                return np.asarray(sum(weight * bound(value + node * noise) for node, weight in nodes))

            # Where errors of the size already seen would reach a pole there is no mean, and the median stands in.
            centres = [mean, mean - t * se, mean + t * se, *[mean + NUDGE * sigma] * inverse.curved]
            estimates = np.array([bound(value) for value in centres])
            if nodes:
                averaged = np.array([smeared(value) for value in centres])
                estimates = np.where(np.isfinite(averaged).all(axis=0), averaged, estimates)
            prediction, ci, pi = estimates[0], estimates[1:3], (bound(mean - t * sd), bound(mean + t * sd))
            actual = _central(scope.numbers(inverse.target))
            surprise = np.sign(slope) * (_central(scope.numbers(inverse.response)) - mean) / sd
            # An outcome that the transform cannot take, such as a zero under a log, is still an error to count.
            surprise = np.where(np.isfinite(surprise), surprise, (actual - prediction) / (np.abs(slope) * sd))
            slope = (estimates[3] - prediction) / (NUDGE * sigma) if inverse.curved else slope
            forecast = Forecast(
                rows=rows,
                actual=actual,
                prediction=prediction,
                se_fit=np.abs(slope) * se,
                ci_low=np.minimum(*ci),
                ci_high=np.maximum(*ci),
                pi_low=np.minimum(*pi),
                pi_high=np.maximum(*pi),
                surprise=surprise,
                novelty=se / noise,
            )
        return forecast, paths, echoes + np.zeros(len(rows))

    def linearised(self, scope: Scope) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the model's scale: the mean, its gradient in the coefficients, and the variance of the next error."""
        blueprint, equation = self.blueprint, self.equation
        coefficients = np.asarray(equation.coefficients)
        gradient = blueprint.matrix(scope, coefficients)
        mean = (
            blueprint.mean(scope, coefficients) if scope.substitute or equation.nonlinear else gradient @ coefficients
        )
        variance = np.full(len(scope), equation.typical_variance)
        if equation.weights:
            weights = _central(scope.numbers(parse_expression(equation.weights, str)))
            variance = np.where(weights > 0, 1 / weights, variance)
        if equation.rho:
            lag = equation.ar_lag
            error = scope.numbers(blueprint.formula.response, lag) - blueprint.mean(scope, coefficients, lag)
            known = np.isfinite(_central(error))
            mean = mean + equation.rho * np.where(known, error, 0)
            gradient -= equation.rho * np.where(known[:, None], blueprint.matrix(scope, coefficients, lag), 0)
            variance = np.where(known, 1, variance)
        return mean, gradient, variance * equation.sigma**2


def _central(values: np.ndarray) -> np.ndarray:
    return values[0] if values.ndim == 2 else values


def horizons_of(frame: Frame, rows: np.ndarray) -> np.ndarray:
    """1 for each entity's first row among `rows`, 2 for its second, and so on."""
    places = np.arange(len(rows))
    if frame.timeline is None or frame.timeline.entities is None:
        return places + 1
    first = np.diff(frame.timeline.entities.codes[rows], prepend=-1) != 0
    return np.asarray(places + 1 - np.maximum.accumulate(np.where(first, places, 0)))


@shared
def predictor_of(fit: Fit) -> Predictor:
    design = fit.design
    curved = Inverse(design.blueprint.formula.response).curved and not fit.exact
    nodes, weights = quadrature(fit.residuals / fit.sigma) if curved else (np.empty(0), np.empty(0))
    equation = Equation(
        names=design.blueprint.names,
        coefficients=fit.coefficients.tolist(),
        covariance_root=fit.covariance_root.tolist(),
        sigma=fit.sigma,
        df=fit.df,
        nonlinear=design.blueprint.formula.curve is not None,
        weights=design.specification.weights.source if design.specification.weights else None,
        typical_variance=fit.whitening.typical_variance,
        rho=fit.whitening.rho or 0.0,
        ar_lag=fit.plan.model.ar_lag,
        smearing_nodes=nodes.tolist(),
        smearing_weights=weights.tolist(),
    )
    return Predictor(design.blueprint, design.encoding, equation)
