"""Monitoring, history, reproduction and inventories, as cron would run them."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.files import write_atomically
from tests.support import ROOT, SAMPLES, STRESS, check, needs_pango, simple

ECONOMY = pd.read_csv(STRESS / "economy.csv")
FIXTURES = ROOT / "tests/formats"


def start(*arguments, **options):
    command = [sys.executable, "-m", "regdiag", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def test_the_monitoring_cycle(cli):
    cli("validate", "--config", STRESS / "validation.toml", "--freeze", "model.json")

    def run(data, quarter, days_late=20):
        data.to_csv("latest.csv", index=False)
        as_of = (pd.Period(quarter).end_time + pd.Timedelta(days=days_late)).date()
        _, out, _ = cli(
            "monitor", "model.json", "latest.csv", "--history", "runs", "--as-of", as_of, "-q", "-o", "{period}.json"
        )
        results = json.loads(Path(f"{data.dropna()['quarter'].max()}.json").read_text())
        assert (out == "") == (results["verdict"] == "pass")
        return results, [finding["id"] for finding in results["findings"]]

    def up_to(quarter):
        return ECONOMY[ECONOMY["quarter"] <= quarter].copy()

    assert run(up_to("2007Q1"), "2007Q1")[1] == ["new_rows"]
    seen = {
        quarter: run(up_to(quarter), quarter) for quarter in pd.period_range("2007Q2", "2009Q2", freq="Q").astype(str)
    }
    assert seen["2007Q4"][0]["verdict"] == "pass"
    assert "poor_forecasts" in seen["2009Q2"][1]
    assert any(
        "went from pass to" in change for results, _ in seen.values() for change in results["history"]["changes"]
    )
    run(up_to("2009Q2"), "2009Q2")
    assert len(list(Path("runs").iterdir())) == 10

    revised = up_to("2007Q4")
    revised.loc[revised["quarter"] == "1990Q1", "gdp"] += 5
    results, findings = run(revised, "2007Q4")
    assert (findings, results["findings"][0]["evidence"]) == (
        ["revised_history"],
        ["History has been revised: gdp in 1990Q1."],
    )
    assert run(up_to("2007Q4"), "2007Q4", days_late=400)[1] == ["stale_data"]
    pending = up_to("2008Q1")
    pending.loc[pending["quarter"] == "2008Q1", "unemployment"] = np.nan
    assert run(pending, "2008Q1")[0]["data"]["rows_dropped"]["outcome pending"] == 1

    assert cli("monitor", "model.json", "absent.csv", "--history", "runs")[0] == 2
    assert "stopped" in run(up_to("2008Q2"), "2008Q2", days_late=300)[0]["history"]["changes"][0]


def test_a_file_of_only_new_rows_takes_its_lags_from_the_model():
    model = regdiag.validate(config=STRESS / "validation.toml")
    whole, recent = (regdiag.monitor(model, data, as_of="2009-10-15") for data in (ECONOMY, ECONOMY.tail(10)))
    assert recent.results.backtest == whole.results.backtest
    assert check(recent, "revised_history").status == "skipped"


def test_without_time_new_rows_are_those_after_the_development_ones():
    frame = simple(300)
    model = regdiag.validate(frame.head(200), "y ~ x + z")
    assert [
        regdiag.monitor(model, data).results.data.rows_used for data in (frame, frame.tail(100), frame.head(200))
    ] == [100, 100, 0]


def test_an_unchanged_process_rarely_fails_and_a_shift_is_caught():
    failed = caught = 0
    for seed in range(60):
        frame = simple(108, seed).assign(t=range(108))
        model = regdiag.validate(frame.head(100), "y ~ x + z", "t")
        failed += regdiag.monitor(model, frame).verdict == "fail"
        caught += regdiag.monitor(model, frame.assign(y=frame["y"] + 1.5 * (frame["t"] >= 100))).verdict != "pass"
    assert failed <= 2
    assert caught >= 54


def test_verify_names_what_differs(cli):
    shutil.copytree(STRESS, "review")
    cli("validate", "--config", "review/validation.toml", "-o", "out/results.json")
    assert cli("verify", "out/results.json")[:2] == (
        0,
        "REPRODUCED\n  data     matches\n  numbers  match\n  verdict  matches\n",
    )
    ECONOMY.to_csv("same.csv", index=False, sep=";")
    code, out, _ = cli("verify", "out/results.json", "same.csv")
    assert code == 1 and "data     differs" in out and "numbers  match" in out
    Path("out/results.json").write_text(
        Path("out/results.json").read_text().replace('"verdict": "fail"', '"verdict": "pass"')
    )
    assert "verdict was pass, and is now fail" in cli("verify", "out/results.json")[1]
    assert str(Path.cwd()) not in Path("out/results.json").read_text()


@pytest.mark.parametrize("version", [path.name for path in FIXTURES.iterdir()])
def test_stored_files_of_every_format_version_open(cli, version):
    shutil.copytree(FIXTURES / version, ".", dirs_exist_ok=True)
    found = regdiag.verify("results.json")  # a later release may judge differently, but must fit the same model
    assert found.data_matches
    assert not [line for line in found.differences if line.startswith(("model", "backtest"))]
    _, out, _ = cli("monitor", "model.json", "data.csv", "--history", "history", "--as-of", "2030-01-01", "-o", "-")
    results, stored = json.loads(out), json.loads(Path("results.json").read_text())
    assert results["backtest"]["one_step"] == pytest.approx(stored["backtest"]["one_step"])
    assert len(results["history"]["runs"]) == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [('{"schema_version": 9}', "newer"), ('{"schema_version": 1', "damaged"), ("[]", "not a regdiag")],
)
def test_a_newer_or_damaged_results_file_is_refused(cli, content, words):
    Path("results.json").write_text(content)
    code, _, err = cli("verify", "results.json")
    assert code == 2 and words in err


@needs_pango
def test_a_bare_environment_gives_the_same_bytes_twice_and_two_runs_share_a_history(tmp_path):
    environment = {"SOURCE_DATE_EPOCH": "1700000000", "HOME": "/nonexistent"}
    common = ["validate", "--config", SAMPLES / "loans.toml", "--quiet", "--history", "runs"]
    runs = [
        start(
            *common,
            *(f"-o{name}/{{date}}.{suffix}" for suffix in ("json", "html", "pdf")),
            env=environment,
            cwd=tmp_path,
        )
        for name in ("one", "two")
    ]
    assert [(run.communicate()[0], run.returncode) for run in runs] == [("", 0)] * 2
    for suffix in ("json", "html", "pdf"):
        assert (tmp_path / f"one/2023-11-14.{suffix}").read_bytes() == (
            tmp_path / f"two/2023-11-14.{suffix}"
        ).read_bytes()
    assert [json.loads(path.read_text())["verdict"] for path in (tmp_path / "runs").iterdir()] == ["pass"]


def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "r.json").write_text("old")
    run = start(
        *("validate", "--config", SAMPLES / "loans.toml", "-o", "r.json"),
        cwd=tmp_path,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert "Cannot write 'r.json'" in run.communicate()[0]
    assert (run.returncode, {path.name: path.read_text() for path in tmp_path.iterdir()}) == (3, {"r.json": "old"})


def test_a_kill_during_writing_leaves_the_old_file(tmp_path):
    (tmp_path / "r.json").write_text("old")
    script = (
        "import os; from regdiag import files; os.fsync = lambda _: os.kill(os.getpid(), "
        "9); files.write_atomically('r.json', b'new')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "r.json").read_text() == "old"


def test_a_target_that_cannot_be_written_does_not_stop_the_others(cli, monkeypatch):
    write_atomically("locked.md", b"old")
    Path("folder.json").mkdir()
    monkeypatch.setattr("os.access", lambda path, _: "locked" not in str(path))  # root may write to anything
    code, _, err = cli(
        "validate", "--config", SAMPLES / "loans.toml", "-o", "locked.md", "-o", "folder.json", "-o", "fine.json"
    )
    assert (code, err.count("read-only"), Path("locked.md").read_text(), Path("fine.json").exists()) == (
        3,
        2,
        "old",
        True,
    )


def test_an_interrupt_exits_130(cli, monkeypatch):
    monkeypatch.setattr("regdiag.workflows.assess.fit_model", lambda _: signal.raise_signal(signal.SIGINT))
    assert cli("validate", "--config", SAMPLES / "loans.toml")[0] == 130


def test_one_bad_model_does_not_stop_a_batch(cli):
    Path("bad.toml").write_text('[data]\npath = "absent.csv"\n[model]\nformula = "y ~ x"')
    code, out, _ = cli("batch", SAMPLES / "loans.toml", "bad.toml", SAMPLES / "engel.toml", "--out", "all", "--jobs", 2)
    models = json.loads(Path("all/index.json").read_text())["models"]
    assert (code, [each["verdict"] for each in models]) == (2, ["pass", "error", "fail"])
    assert 'href="engel.html#heteroscedasticity"' in Path("all/index.html").read_text()
    assert Path("all/loans.json").exists() and "[3/3]" in out


@needs_pango
def test_the_documented_crontab_line_works_as_written(tmp_path):
    line = re.search(r"```cron\n(?:\S+ ){5}(.*)", (ROOT / "docs/scheduling.md").read_text())[1]
    folder = shutil.copytree(STRESS, tmp_path / "models/unemployment")
    (tmp_path / "regdiag").mkdir()
    (tmp_path / "regdiag/.venv").symlink_to(sys.prefix)
    regdiag.validate(config=folder / "validation.toml").freeze(folder / "model.json")
    done = subprocess.run(["/bin/sh", "-c", line], env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "stale" in done.stdout
    assert (folder / "runs/2009Q3.pdf").exists()
