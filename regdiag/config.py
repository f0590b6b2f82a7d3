"""From TOML files, dicts and flags to a plan."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from regdiag.checks import CATALOGUE
from regdiag.data.source import as_utf8
from regdiag.errors import InputError, suggest
from regdiag.files import read_bytes
from regdiag.records.documents import to_builtins
from regdiag.records.plan import AreaSettings, Config, Override, Plan, Waiver
from regdiag.records.rules import AREA_TITLES, Thresholds
from regdiag.records.wording import toml_value

ConfigSource = str | Path | Mapping[str, Any] | None
Settings = dict[str, Any]
PATHS = [
    ("data", "path"),
    ("sample", "holdout"),
    ("model", "omega"),
    ("replication", "path"),
    ("scenarios", "path"),
    ("report", "logo"),
]
# Keys of [model] that belong to one choice of another key.
DEPENDENT = {
    "weights": ("estimator", "wls"),
    "omega": ("estimator", "gls"),
    "start": ("estimator", "nls"),
    "ar_lag": ("estimator", "ar1"),
    "hac_lags": ("covariance", "HAC"),
    "cluster": ("covariance", "cluster"),
}
MAX_CONFIG_BYTES = 2**22
MAX_EXTENDS = 10
FLAGS = "the command line"


def load_config(source: ConfigSource, flags: Settings | None = None, base: Settings | None = None) -> Config:
    """Later layers win: `base`, the files that `source` extends, `source` itself, then `flags`."""
    layers = list(_layers(source, ()))
    files = tuple(name for name, _, is_file in layers if is_file)
    named = [(Path(name).name if is_file else name, settings) for name, settings, is_file in layers]
    merged: Settings = {}
    origins: dict[str, str] = {}
    overrides: list[Override] = []
    policies = {name for name, _ in named[:-1]}
    for name, settings in [("the recorded config", base or {}), *named, (FLAGS, flags or {})]:
        settings = _normalised(settings)
        _refuse_unknown(settings, name)
        before = dict(_leaves(merged))
        merged = overlaid(merged, settings)
        for key, value in _leaves(settings):
            if key != "waivers" and origins.get(key) in policies and before.get(key, value) != value:
                overrides.append(Override(key, toml_value(before[key]), toml_value(value), name))
            origins[key] = name
    return Config(plan_from(merged), origins, tuple(overrides), files)


def overlaid(settings: Settings, changes: Settings) -> Settings:
    """Tables merge, waivers add up, and a new estimator or covariance takes the old one's keys away with it."""
    model, chosen = settings.get("model", {}), changes.get("model", {})
    outdated = {key for key, (owner, needed) in DEPENDENT.items() if chosen.get(owner, needed) != needed}
    kept = {**settings, "model": {key: value for key, value in model.items() if key not in outdated}}
    return {**_merged(kept, changes), "waivers": [*settings.get("waivers", []), *changes.get("waivers", [])]}


def _merged(old: Settings, new: Settings) -> Settings:
    nested = {k: _merged(old[k], v) for k, v in new.items() if isinstance(v, dict) and isinstance(old.get(k), dict)}
    return old | new | nested


def _leaves(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def settings_of(plan: Plan) -> Settings:
    """The plan as a config, without the keys that are at their defaults."""
    defaults = to_builtins(Plan())

    def changed(value: Any, default: Any) -> Any:
        if isinstance(value, dict) and default:
            return {key: changed(item, default.get(key)) for key, item in value.items() if item != default.get(key)}
        return value

    settings: Settings = changed(to_builtins(plan), defaults)
    # Spelt out, so that a run can be repeated whatever the defaults become.
    return {**settings, "policy": {"name": plan.policy.name, "alpha": plan.policy.alpha, **settings.get("policy", {})}}


def _layers(source: ConfigSource, seen: tuple[Path, ...]) -> Iterator[tuple[str, Settings, bool]]:
    if source is None:
        return
    if isinstance(source, Mapping):
        name, settings, folder = "the config", _plain(source), Path()
    elif isinstance(source, str | Path):
        name, settings, folder = str(source), _read_toml(source), Path(source).parent
        if Path(source).resolve() in seen or len(seen) >= MAX_EXTENDS:
            raise InputError(f"The config '{source}' extends itself, or more than {MAX_EXTENDS} files in a chain.")
        seen = (*seen, Path(source).resolve())
    else:
        raise InputError(f"The config must be a path or a dict, not {type(source).__name__}.")
    for section, key in PATHS:
        if (
            isinstance(settings.get(section), dict)
            and isinstance(path := settings[section].get(key), str)
            and path not in ("", "-")
        ):
            settings[section][key] = str(folder / path)
    if (parent := settings.pop("extends", None)) is not None:
        if not isinstance(parent, str):
            raise InputError(f"In {name}, extends must be the path of one policy file.")
        yield from _layers(folder / parent, seen)
    yield name, settings, not isinstance(source, Mapping)


def _read_toml(path: str | Path) -> Settings:
    text = as_utf8(read_bytes(path, "config file", MAX_CONFIG_BYTES), None)[0].decode()
    try:
        return _plain(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cure = " Write paths with / or inside 'single quotes'." if re.search("escape|hex|\\\\", str(error)) else ""
        raise InputError(f"The config '{path}' is not valid TOML: {error}.{cure}") from None


def _plain(value: Any) -> Any:
    """A copy made of JSON's types."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [None if isinstance(item, float) and math.isinf(item) else _plain(item) for item in value]
    return str(value) if isinstance(value, date | Path) else value.item() if hasattr(value, "item") else value


def _normalised(settings: Settings) -> Settings:
    """An area may be switched under [checks] as well as under [areas]."""
    checks, areas = settings.get("checks"), settings.get("areas", {})
    if not isinstance(checks, dict) or not isinstance(areas, dict):
        return settings
    moved = {key: value for key, value in checks.items() if key in AREA_TITLES}
    return {**settings, "areas": areas | moved, "checks": {k: v for k, v in checks.items() if k not in moved}}


@cache
def check_schema(id: str) -> type[msgspec.Struct]:
    """The keys of [checks.<id>]: its switch, its options, and the thresholds that it has something to compare with."""
    check = CATALOGUE[id]
    absent = ("_p",) * (not check.info.has_p) + ("_effect",) * (not check.info.effect)
    limits = [(f.name, f.type, None) for f in msgspec.structs.fields(Thresholds) if not f.name.endswith(absent)]
    options = [(option.name, option.annotation, option.default) for option in check.options]
    return msgspec.defstruct(id, [("enabled", bool, True), *options, *limits], forbid_unknown_fields=True)


@cache
def _sections() -> dict[str, tuple[str, ...]]:
    return {f.name: getattr(f.type, "__struct_fields__", ()) for f in msgspec.structs.fields(Plan)}


def _refuse_unknown(settings: Settings, origin: str) -> None:
    sections = _sections()

    def known(table: Any, where: str, keys: Any) -> None:
        if not isinstance(table, dict):
            raise InputError(f"In {origin}, {where} must be a table of keys.")
        for key in [key for key in table if key not in keys]:
            homes = [name for name, fields in sections.items() if key in fields]
            cure = f"It belongs under [{homes[0]}]." if homes else suggest(key, keys, 20)
            if where.startswith("[checks.") and key in Thresholds.__struct_fields__:
                cure = f"This check has no {'p-value' if key.endswith('_p') else 'effect size'}. {suggest('', keys)}"
            raise InputError(f"In {origin}, {where} has no key '{key}'. {cure}")

    known(settings, "the top level", [*sections, "extends"])
    for name, table in settings.items():
        if name == "waivers":
            if not isinstance(table, list):
                raise InputError(f"In {origin}, write each waiver under [[waivers]], with double brackets.")
            for waiver in table:
                known(waiver, "[[waivers]]", Waiver.__struct_fields__)
        elif name in ("checks", "areas"):
            known(table, f"[{name}]", [*CATALOGUE, *AREA_TITLES] if name == "checks" else AREA_TITLES)
            for id, keys in table.items():
                known(
                    keys, f"[{name}.{id}]", (check_schema(id) if name == "checks" else AreaSettings).__struct_fields__
                )
        else:
            known(table, f"[{name}]", sections.get(name, ()))


def _converted(settings: Any, kind: Any, prefix: str = "") -> Any:
    try:
        return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = (prefix + path.rstrip("`")).strip(".")
        if wrong := re.fullmatch(r"Invalid enum value '?(.*?)'?", problem):
            problem = f"'{wrong[1]}' is not one of its values. {suggest(wrong[1], _choices(kind, path))}".rstrip(". ")
        problem = (
            problem.replace("`", "")
            .replace(" | null", "")
            .replace("str", "text")
            .replace("Object missing", "missing the")
        )
        raise InputError(
            f"The setting {path} is not valid: {problem[0].lower()}{problem[1:]}{'.' * (problem[-1] != '?')}"
        ) from None


def _choices(kind: Any, path: str) -> list[str]:
    def gather(info: Any, inside: bool) -> Iterator[str]:
        yield from map(str, getattr(info, "values", ())) if inside else ()
        for field in getattr(info, "fields", ()):
            yield from gather(field.type, field.name == key)
        for name in ("type", "item_type", "value_type", "types"):
            inner = getattr(info, name, ())
            for each in inner if isinstance(inner, tuple) else [inner]:
                yield from gather(each, inside)

    key = re.sub(r"\[.*", "", path).split(".")[-1]
    return list(dict.fromkeys(gather(msgspec.inspect.type_info(kind), False)))


def plan_from(settings: Settings) -> Plan:
    plan: Plan = _converted(settings, Plan)
    for id, keys in plan.checks.items():
        _converted(keys, check_schema(id), f"checks.{id}")
    model, given = plan.model, settings.get("model", {})
    for key, (owner, needed) in DEPENDENT.items():
        if key in given and getattr(model, owner) != needed:
            raise InputError(f'[model] {key} applies only with {owner} = "{needed}". Set that, or remove {key}.')
        if (
            getattr(model, owner) == needed
            and getattr(model, key) in (None, {})
            and key != "hac_lags"
            and not (key == "cluster" and plan.data.entity)
        ):
            raise InputError(f'{owner} = "{needed}" needs [model] {key}.')
    if model.estimator == "nls" and (model.candidates or not all(map(math.isfinite, model.start.values()))):
        raise InputError('estimator = "nls" takes finite [model.start] values, and no [model] candidates.')
    sample, data = plan.sample, plan.data
    dated = {
        **{f"[sample] {key}": getattr(sample, key) is not None for key in ("train_start", "train_end", "test_end")},
        **{f"[data] {key}": getattr(data, key) for key in ("min_years", "downturns", "frequency", "date_format")},
        "A period in [data] proxies": any(not isinstance(proxy, str) for proxy in data.proxies),
        "[checks.chow] break_at": "break_at" in plan.checks.get("chow", {}),
    }
    for key in [key for key, used in dated.items() if used and not data.time]:
        raise InputError(f"{key} needs a time column. Name it with --time or [data] time.")
    if sample.test_end is not None and sample.train_end is None and not sample.holdout:
        raise InputError("[sample] test_end needs train_end, which says where the holdout starts.")
    for waiver in plan.waivers:
        if waiver.check not in (*CATALOGUE, *AREA_TITLES):
            raise InputError(
                f"A waiver names '{waiver.check}', which is no check or area. "
                f"{suggest(waiver.check, [*CATALOGUE, *AREA_TITLES])}"
            )
    return plan


def input_files(config: Config) -> list[str]:
    """Every file that the run reads."""
    paths = [getattr(getattr(config.plan, section), key) for section, key in PATHS]
    return [*config.files, *(path for path in paths if path)]
