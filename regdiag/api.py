"""The Python interface. Each call computes; figures are drawn only when a report is saved."""

import html
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, Generic, TypeVar

import pandas as pd
from msgspec.structs import replace

from regdiag.checks import MONITORING
from regdiag.config import ConfigSource, input_files, load_config, settings_of
from regdiag.data.source import Source
from regdiag.errors import InputError, OutputError
from regdiag.files import refuse_overwriting, write_atomically
from regdiag.model.fit import Fit
from regdiag.model.frozen import checked_predictor, freeze, open_model
from regdiag.model.prediction import Predictor
from regdiag.records.charts import Chart
from regdiag.records.documents import to_builtins, to_json
from regdiag.records.frozen import FrozenModel
from regdiag.records.plan import Config
from regdiag.records.results import Comparison, Results, Verification
from regdiag.report.formats import PAGED, Renderer, output_name, render_all, suffix_of
from regdiag.report.text import terminal_summary
from regdiag.workflows import assess, history
from regdiag.workflows import compare as comparing
from regdiag.workflows import monitor as monitoring
from regdiag.workflows import predict as predicting
from regdiag.workflows import verify as verifying
from regdiag.workflows.assess import Progress, silently
from regdiag.workflows.charts import comparison_charts, monitoring_charts, validation_charts
from regdiag.workflows.provenance import Occasion, occasion

Document = TypeVar("Document", Results, Comparison)
Settings = dict[str, Any]


class Result(Generic[Document]):
    """What a run found. `results` is the typed form of `to_dict()`."""

    def __init__(self, results: Document, charts: Callable[[], list[Chart]], inputs: list[str]) -> None:
        self.results: Document = results
        self.inputs = inputs
        self._charts = charts

    @property
    def verdict(self) -> str:
        return self.results.verdict

    def to_dict(self) -> dict[str, Any]:
        return to_builtins(self.results)

    def save(
        self, *paths: str | Path, templates: str | Path | None = None, renderer: Renderer = render_all
    ) -> list[Path]:
        """Write a report for each path, in the format that its suffix names. One that fails does not stop the rest."""
        targets = [self.target(path) for path in paths]
        suffixes = list(map(suffix_of, targets))
        charts = self._charts() if set(suffixes) & set(PAGED) else []
        contents, problems = renderer(self.results, charts, suffixes, templates), []
        for target, suffix in zip(targets, suffixes, strict=True):
            try:
                if isinstance(content := contents[suffix], OutputError):
                    raise content
                write_atomically(target, content)
            except OutputError as error:
                problems.append(str(error))
        if problems:
            raise OutputError(" ".join(dict.fromkeys(problems)))
        return targets

    def target(self, path: str | Path) -> Path:
        """The path with {date} and {period} filled in. It is never one of the run's inputs."""
        target = output_name(path, self.results)
        refuse_overwriting(target, self.inputs)
        return target

    def __repr__(self) -> str:
        return terminal_summary(self.results)

    def _repr_html_(self) -> str:
        page = render_all(self.results, self._charts(), [".html"], None)[".html"]
        source = html.escape(page.decode() if isinstance(page, bytes) else str(page))
        return (
            '<iframe sandbox title="regdiag report" style="width:100%;height:720px;border:0" '
            f'srcdoc="{source}"></iframe>'
        )


class Validation(Result[Results]):
    def __init__(self, results: Results, fit: Fit, inputs: list[str]) -> None:
        super().__init__(results, lambda: validation_charts(fit, results), inputs)
        self._fit = fit

    def frozen(self) -> FrozenModel:
        """The model as plain data, with the settings that reading and monitoring later rows will need."""
        settings = settings_of(self._fit.plan)
        kept: Settings = {key: settings[key] for key in ("data", "report", "monitor") if key in settings}
        kept["data"] = {
            k: v for k, v in kept.get("data", {}).items() if k not in ("path", "exclude_rows", "sheet", "header_line")
        }
        kept["report"] = {
            key: value for key, value in kept.get("report", {}).items() if key not in ("logo", "commentary")
        }
        monitored = {check.info.id for check in MONITORING}
        kept["checks"] = {id: keys for id, keys in self._fit.plan.checks.items() if id in monitored}
        return freeze(self._fit, self.results, kept)

    def freeze(self, path: str | Path) -> Path:
        write_atomically(target := self.target(path), to_json(self.frozen()))
        return target

    def predict(self, data: Source) -> pd.DataFrame:
        return predict(self, data)


def _flags(data: Source | None, settings: Settings | None, **named: Any) -> Settings:
    """`named` holds section__key=value."""
    flags = {section: dict(keys) if isinstance(keys, dict) else keys for section, keys in (settings or {}).items()}
    for name, value in {**named, "data__path": str(data) if isinstance(data, str | Path) else None}.items():
        if value is not None:
            flags.setdefault(name.split("__")[0], {})[name.split("__")[1]] = value
    return flags


def _configured(data: Source | None, config: ConfigSource, flags: Settings, base: Settings | None = None) -> Config:
    loaded = load_config(config, flags, base)
    if isinstance(data, pd.DataFrame):  # the config's path is not what was read
        return replace(loaded, plan=replace(loaded.plan, data=replace(loaded.plan.data, path=None)))
    return loaded


@contextmanager
def _recording_failure(folder: str | Path | None, kind: str, when: Occasion) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if folder is not None:
            with suppress(InputError, OutputError):
                history.record_failure(folder, kind, str(error), when)
        raise


def validate(
    data: Source | None = None,
    formula: str | None = None,
    time: str | None = None,
    entity: str | None = None,
    config: ConfigSource = None,
    *,
    as_of: date | str | None = None,
    history_dir: str | Path | None = None,
    settings: Settings | None = None,
    command: str = "regdiag.validate()",
    progress: Progress = silently,
) -> Validation:
    """Fit `formula` to `data` (a path or a DataFrame) and run the checks. The arguments override `config`."""
    when = occasion(as_of, command)
    with _recording_failure(history_dir, "validation", when):
        loaded = _configured(
            data, config, _flags(data, settings, model__formula=formula, data__time=time, data__entity=entity)
        )
        assessment = assess.validate(data, loaded, when, progress)
    results = assessment.results if history_dir is None else history.with_history(assessment.results, history_dir)
    return Validation(results, assessment.fit, input_files(loaded))


def compare(
    data: Source | None,
    formulas: Sequence[str],
    time: str | None = None,
    entity: str | None = None,
    config: ConfigSource = None,
    *,
    as_of: date | str | None = None,
    settings: Settings | None = None,
    command: str = "regdiag.compare()",
    progress: Progress = silently,
) -> Result[Comparison]:
    """Validate several formulas on the same rows. The first, or the config's own, is the model under review."""
    loaded = _configured(data, config, _flags(data, settings, data__time=time, data__entity=entity))
    own = loaded.plan.model.formula
    formulas = [formulas] if isinstance(formulas, str) else list(formulas)
    formulas = [own, *formulas] if own and own not in formulas else formulas
    contest = comparing.compare(data, formulas, loaded, occasion(as_of, command), progress)
    return Result(contest.results, lambda: comparison_charts(contest), input_files(loaded))


def _opened(model: Validation | str | Path) -> tuple[FrozenModel, Predictor]:
    if isinstance(model, Validation):
        frozen = model.frozen()
        return frozen, checked_predictor(frozen)
    return open_model(model)


def predictions(
    model: Validation | str | Path, data: Source, settings: Settings | None = None
) -> predicting.Predictions:
    frozen, predictor = _opened(model)
    # The new file need not have been saved the way that the development file was.
    data_settings = {k: v for k, v in frozen.config.get("data", {}).items() if k not in ("delimiter", "encoding")}
    return predicting.predict(frozen, predictor, data, load_config(None, settings, {"data": data_settings}).plan.data)


def predict(model: Validation | str | Path, data: Source, *, settings: Settings | None = None) -> pd.DataFrame:
    """`data`'s rows and columns, with predictions, their intervals, and any predictors outside their range."""
    found = predictions(model, data, settings)
    frame = data if isinstance(data, pd.DataFrame) else found.table.to_frame()
    return frame.assign(**found.figures, extrapolation=found.extrapolation)


def monitor(
    model: Validation | str | Path,
    data: Source,
    config: ConfigSource = None,
    *,
    as_of: date | str | None = None,
    history_dir: str | Path | None = None,
    settings: Settings | None = None,
    command: str = "regdiag.monitor()",
) -> Result[Results]:
    """Score the rows of `data` that came after development with the model's frozen coefficients."""
    when, path = occasion(as_of, command), None if isinstance(model, Validation) else str(model)
    with _recording_failure(history_dir, "monitoring", when):
        frozen, predictor = _opened(model)
        loaded = _configured(data, config, _flags(data, settings), frozen.config)
        found = monitoring.monitor(frozen, predictor, data, loaded, when, path)
    results = found.results if history_dir is None else history.with_history(found.results, history_dir)
    return Result(
        results, lambda: monitoring_charts(found.watch, results), [*input_files(loaded), *filter(None, [path])]
    )


def verify(results: str | Path, data: Source | None = None) -> Verification:
    """Rerun a results file from its recorded config, and say what differs."""
    recorded = verifying.open_results(results)
    settings, as_of = verifying.recorded_settings(recorded, results, data is not None), recorded.provenance.as_of
    rerun: Result[Any]
    if isinstance(recorded, Comparison):
        rerun = compare(data, [each.model.formula for each in recorded.models], config=settings, as_of=as_of)
    elif recorded.kind == "validation":
        rerun = validate(data, config=settings, as_of=as_of)
    elif recorded.provenance.model_file:
        model = verifying.located(recorded.provenance.model_file, results)
        rerun = monitor(model, settings["data"]["path"] if data is None else data, settings, as_of=as_of)
    else:
        raise InputError("That monitoring run used a model that was never saved, so it cannot be repeated.")
    return verifying.verification(recorded, rerun.results)
