"""A second process that runs functions on request, and ends when its parent does."""

import multiprocessing
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

# A forked worker starts with everything that its parent has imported. Elsewhere forking is not safe.
CAN_FORK = sys.platform == "linux"


class Worker:
    """Unlike a process pool's workers, it is not left waiting for ever after its parent is killed."""

    def __init__(self, prepare: Callable[[], object] | None = None) -> None:
        context = multiprocessing.get_context("fork" if CAN_FORK else "spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, self.connection, prepare))  # type: ignore[attr-defined]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # BLAS threads survive a fork
            self._process.start()
        theirs.close()

    def start(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.connection.send((function, arguments))

    def result(self) -> Any:
        try:
            failed, value = self.connection.recv()
        except (EOFError, ConnectionError):
            raise MemoryError("a worker process was killed") from None
        if failed:
            raise value
        return value

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self._process.kill()
        self._process.join()


def _serve(connection: Connection, parents_end: Connection, prepare: Callable[[], object] | None) -> None:
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if prepare:
        with suppress(Exception):  # the real work will meet the same error, and report it
            prepare()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            try:
                reply = False, function(*arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                reply = True, error
            connection.send(reply)
