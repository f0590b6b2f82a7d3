"""Reading inputs with clear errors, and writing outputs whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from regdiag.errors import InputError, OutputError

GIB = 2**30
STANDARD_INPUT = "/dev/stdin"
MAX_DOCUMENT_BYTES = GIB // 4


def read_bytes(path: str | Path, what: str, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe or a device has no size, so it is read up to the limit and no further.
            content = b"" if size > limit else file.read() if size else _read_up_to(file.fileno(), limit)
    except FileNotFoundError:
        raise InputError(f"The {what} '{path}' does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"The {what} '{path}' cannot be read: {getattr(error, 'strerror', error)}.") from None
    if max(size, len(content)) > limit:
        raise InputError(f"The {what} '{path}' is larger than the limit of {limit / GIB:g} GiB.")
    return content


def _read_up_to(descriptor: int, limit: int) -> bytes:
    content = bytearray()
    while len(content) <= limit and (chunk := os.read(descriptor, 2**20)):
        content += chunk
    return bytes(content)


def refuse_overwriting(output: str | Path, inputs: Iterable[str | Path]) -> None:
    for source in inputs:
        with suppress(OSError, ValueError):
            if Path(output).samefile(STANDARD_INPUT if source == "-" else source):
                break
    else:
        return
    raise InputError(f"The output '{output}' is also an input of this run. Choose another name.")


def write_atomically(path: str | Path, content: bytes) -> None:
    """After a kill or a full disk, `path` holds either the old content or all of the new."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".regdiag-{secrets.token_hex(6)}.tmp")
    try:
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise OSError(0, "it is read-only or not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"Cannot write '{path}': {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
