import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests themselves run on both cores

import pytest

from regdiag.cli.main import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command line in an empty folder, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REGDIAG_DEBUG", "1")

    def run(*arguments):
        code = main([str(each) for each in arguments])
        return code, *capfd.readouterr()

    return run
