"""Freezing a fit, and opening a frozen model."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from regdiag.data.cells import Labels
from regdiag.data.frame import Frame
from regdiag.errors import InputError
from regdiag.files import GIB, read_bytes
from regdiag.formula.evaluate import KIND_RANK
from regdiag.model.continuation import TIME_KEY, recent_rows
from regdiag.model.fit import Fit
from regdiag.model.prediction import Predictor, predictor_of
from regdiag.model.profile import distributions
from regdiag.records.documents import from_json
from regdiag.records.frozen import MODEL_VERSION, Fingerprint, FrozenModel
from regdiag.records.results import Results
from regdiag.stats.describe import shape

MAX_FINGERPRINTS = 250


def freeze(fit: Fit, results: Results, config: dict[str, Any]) -> FrozenModel:
    design, predictor = fit.design, predictor_of(fit)
    frame, timeline = design.frame, design.timeline
    end = float(timeline.stamps.max()) if timeline else None
    return FrozenModel(
        model_version=MODEL_VERSION,
        run_id=results.provenance.run_id,
        verdict=results.verdict,
        summary=results.model,
        encoding=design.encoding,
        equation=predictor.equation,
        covariance=(fit.covariance_root @ fit.covariance_root.T).tolist(),
        excess_kurtosis=shape(fit.residuals)[1],
        design_root=fit.unmixing.tolist(),
        ranges=distributions(fit),
        calendar=timeline.calendar if timeline else None,
        development_end=end,
        recent_rows={} if end is None else recent_rows(predictor, frame, end, fit.plan.data.entity),
        fingerprints=_fingerprints(fit),
        config=config,
    )


def _fingerprints(fit: Fit) -> list[Fingerprint]:
    frame, timeline, names = fit.design.frame, fit.design.timeline, fit.design.encoding.kinds
    if timeline is None:
        rows = int(np.sum(frame.parts == 0))
        return fingerprints_of(frame, names, [(0, rows - 1)])
    stamps = np.unique(timeline.stamps)
    stretches = np.array_split(stamps, min(len(stamps), MAX_FINGERPRINTS))
    return fingerprints_of(frame, names, [(float(each[0]), float(each[-1])) for each in stretches])


def fingerprints_of(frame: Frame, names: Iterable[str], spans: list[tuple[float, float]]) -> list[Fingerprint]:
    """Over the rows of the main source in each span of time or, without time, of position. Row order is ignored."""
    own = np.flatnonzero(frame.parts == 0)
    keys = frame.timeline.stamps[own] if frame.timeline else frame.places[own]
    order = np.argsort(keys, kind="stable")
    own, keys = own[order], keys[order]
    cuts = [slice(np.searchsorted(keys, first), np.searchsorted(keys, last, "right")) for first, last in spans]
    digests: list[dict[str, str]] = [{} for _ in spans]
    for name in names:
        values = frame.columns[name][own]
        if isinstance(values, Labels):
            marks = [int(_digest(level.casefold().encode()), 16) for level in values.levels]
            values = np.array([*marks, np.nan], dtype=float)[values.codes]
        # Twelve significant digits survive a trip through a spreadsheet.
        mantissa, exponent = np.frexp(np.nan_to_num(values, nan=1e300))
        rounded = np.ldexp(np.round(mantissa * 2**38), exponent - 38) + 0.0
        for digest, cut in zip(digests, cuts, strict=True):
            digest[name] = _digest(np.sort(rounded[cut]).astype("<f8").tobytes())
    return [
        Fingerprint(first=first, last=last, rows=int(cut.stop - cut.start), digests=digest)
        for (first, last), cut, digest in zip(spans, cuts, digests, strict=True)
    ]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def open_model(path: str | Path) -> tuple[FrozenModel, Predictor]:
    model = from_json(read_bytes(path, "model file", GIB), FrozenModel, "model_version", MODEL_VERSION, path)
    try:
        return model, checked_predictor(model)
    except (InputError, ValueError, TypeError) as error:
        raise InputError(f"The frozen model '{path}' is damaged: {error} Restore it from a copy.") from None


def checked_predictor(model: FrozenModel) -> Predictor:
    """The formula goes through the same parser as any other, so a model file cannot run code."""
    equation, encoding = model.equation, model.encoding
    predictor = Predictor.restored(encoding, equation)
    formula, k = predictor.blueprint.formula, len(equation.names)
    nodes = [node for atom in [formula.response, *formula.atoms] for node in atom.walk()]
    learned = [node.source for node in nodes if node.calls("scale", "center", "poly", "bs", "ns", "trend")]
    consistent = (
        predictor.blueprint.names == equation.names
        and len(equation.coefficients) == k
        and np.shape(equation.covariance_root) == np.shape(model.design_root) == (k, k)
        and len(equation.smearing_nodes) == len(equation.smearing_weights)
        and all(source in encoding.transforms for source in learned)
        and all(encoding.kinds.get(column) in KIND_RANK for column, _ in formula.reads if column)
        and all(len(each.shares) == len(each.cuts) + 1 for each in model.ranges.values())
        and len({len(values) for values in model.recent_rows.values()}) <= 1
        and (model.calendar is None) == (model.development_end is None) == (TIME_KEY not in model.recent_rows)
    )
    if not consistent:
        raise InputError("its parts do not agree with its formula.")
    return predictor
