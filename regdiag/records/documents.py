"""Versioned JSON documents: results, frozen models and history records."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from regdiag.errors import InputError

Document = TypeVar("Document")
# Checks hand back numpy scalars and arrays; msgspec writes NaN and infinity as null.
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: value.tolist())


def to_json(document: Any) -> bytes:
    return msgspec.json.format(_ENCODER.encode(document), indent=2) + b"\n"


def to_builtins(document: Any) -> Any:
    return msgspec.json.decode(_ENCODER.encode(document))


def from_json(content: bytes, kind: type[Document], version_key: str, version: int, name: str | Path) -> Document:
    what = {"schema_version": "results file", "model_version": "frozen model"}.get(version_key, "history record")
    try:
        raw = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        found = raw.get(version_key) if isinstance(raw, dict) else None
        if not isinstance(found, int) or found < 1:
            raise InputError(f"'{name}' is not a regdiag {what}: it has no valid {version_key}.")
        if found > version:
            raise InputError(
                f"'{name}' is a {what} of format version {found}, and this regdiag reads up to version {version}. "
                "Upgrade to a newer regdiag."
            )
        return msgspec.convert(raw, kind)
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise InputError(f"The {what} '{name}' is damaged: {error}. Restore it from a copy.") from None
