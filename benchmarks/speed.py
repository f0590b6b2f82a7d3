"""Time each feature as a whole process and through the Python API: speed.py [--rows N] [--only TEXT ...]

The comparison with R, gretl and a statsmodels script is peers/race.py.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "peers"))
from race import gretl_script, measure

NAMES = [f"x{j}" for j in range(1, 11)]
RIGHT = " + ".join([*NAMES, "segment"])
REGDIAG = [sys.executable, "-m", "regdiag"]


def write(path, rows, kind, seed=7):
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(seed)
    width = {"wide": 100, "columns": 300}.get(kind, 10)
    common = rng.normal(size=rows)
    frame = pd.DataFrame({f"x{j}": (rng.normal(size=rows) + 0.5 * common).round(4) for j in range(1, width + 1)})
    segment, noise = rng.integers(4, size=rows), rng.normal(size=rows)
    line = frame[NAMES[: 4 if kind == "columns" else 10]].sum(axis=1) + 0.5 * segment
    frame = frame.assign(t=np.arange(1, rows + 1), segment=np.array(["north", "south", "east", "west"])[segment])
    frame["y"] = (line + noise).round(6)
    if kind == "extras":
        frame["bad"] = (line + 0.3 * frame["x1"] ** 2 + noise * np.exp(0.3 * frame["x2"])).round(6)
        frame["w"] = rng.uniform(0.95, 1.05, rows).round(3)
        frame["level"] = rng.integers(500, size=rows)
        frame["unit"], frame["period"] = np.divmod(np.arange(rows), 50)
        frame["curve"] = (3 * np.exp(0.3 * frame["x1"]) + noise).round(6)
    if kind == "european":
        frame["t"] = pd.date_range("1990-01-01", periods=rows, freq="15min").strftime("%d.%m.%Y %H:%M")
        frame.to_csv(path, index=False, sep=";", decimal=",")
    else:
        csv.write_csv(pa.table(frame), path, csv.WriteOptions(quoting_style="none", quoting_header="none"))


def jobs(rows):
    """Each job's name, the kind and length of its file, and its arguments with DATA standing for that file."""
    plain = ["validate", "DATA", "-f", f"y ~ {RIGHT}", "--time", "t"]
    split, tenth = ["--train-end", str(rows * 9 // 10)], rows // 10

    def model(formula):
        return ["validate", "DATA", "-f", formula, "--time", "t"]

    return [
        ("plain", "plain", rows, plain),
        ("plain, to HTML", "plain", rows, [*plain, "-o", "r.html"]),
        ("failing model with its remedies", "extras", rows, model(f"bad ~ {RIGHT}")),
        ("panel, 50 periods an entity", "extras", rows, [*plain[:-1], "period", "--entity", "unit"]),
        ("mle", "plain", rows, [*plain, "--estimator", "mle"]),
        ("wls", "extras", rows, [*plain, "--estimator", "wls", "--weights", "w"]),
        ("ar1", "plain", rows, [*plain, "--estimator", "ar1"]),
        (
            "nls",
            "extras",
            rows,
            [*model("curve ~ a * exp(b * x1)"), "--estimator", "nls", "--set", "model.start={a=1,b=0.1}"],
        ),
        ("HC3", "plain", rows, [*plain, "--covariance", "HC3"]),
        ("HAC", "plain", rows, [*plain, "--covariance", "HAC"]),
        ("cluster", "extras", rows, [*plain, "--covariance", "cluster", "--cluster", "level"]),
        ("semicolons, decimal commas and dates", "european", rows, plain),
        ("5 of 300 columns", "columns", rows, model("y ~ x1 + x2 + x3 + x4 + segment")),
        ("backtest, with --freeze", "plain", rows, [*model(f"y ~ lag(y) + {RIGHT}"), *split, "--freeze", "model.json"]),
        ("predict", "plain", rows, ["predict", "model.json", "DATA", "-o", "p.csv"]),
        ("monitor", "plain", rows, ["monitor", "model.json", "DATA", "--window", str(tenth)]),
        ("compare two models", "plain", rows, ["compare", *plain[1:], "-f", f"y ~ {RIGHT} + x1:x2"]),
        ("100 predictors, a seventh of the rows", "wide", rows // 7, model("y ~ .")),
        ("500-level factor, a 36th of the rows", "extras", rows // 36, model(f"y ~ {RIGHT} + C(level)")),
        ("100 predictors", "wide", rows, model("y ~ .")),
        ("500-level factor", "extras", rows, model(f"y ~ {RIGHT} + C(level)")),
        ("ten times the rows", "plain", rows * 10, plain),
    ]


def data_file(folder, kind, rows, seed=7):
    path = folder / f"{kind}-{rows}-{seed}.csv"
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:  # a child would inherit this process's peak memory
            pool.submit(write, path, rows, kind, seed).result()
    return str(path)


def large(folder, rows, only):
    base = None
    for name, kind, length, arguments in jobs(rows):
        if base is None or not only or any(text in name for text in only):
            data = data_file(folder, kind, length)
            seconds, memory = measure(
                REGDIAG + [data if each == "DATA" else each for each in arguments], (0, 1), folder
            )
            base = base or seconds
            print(f"{name:42}{seconds:8.1f} s{seconds / base:7.1f} x plain{memory:8.0f} MiB", flush=True)


def median_seconds(command, folder, runs=5):
    return statistics.median(measure(command, (0, 1), folder)[0] for _ in range(runs))


def api_seconds(path, runs):
    import pandas as pd

    import regdiag

    times = {}
    for source, data in (("a file", path), ("a DataFrame", pd.read_csv(path))):
        for _ in range(runs + 1):
            start = time.perf_counter()
            regdiag.validate(data, f"y ~ {RIGHT}", "t")
            times.setdefault(source, []).append(time.perf_counter() - start)
    return {source: statistics.median(each[1:]) for source, each in times.items()}


def small(folder, rows):
    data = data_file(folder, "plain", 200)
    plain = [*REGDIAG, "validate", data, "-f", f"y ~ {RIGHT}", "--time", "t"]
    print(f"{'--help':42}{median_seconds([*REGDIAG, '--help'], folder):8.2f} s")
    for suffix in ("json", "html", "pdf"):
        print(f"{'200 rows to ' + suffix:42}{median_seconds([*plain, '-o', f'r.{suffix}'], folder, 3):8.2f} s")
    for length, runs in ((200, 40), (rows, 1)):
        with ProcessPoolExecutor(1) as pool:
            for source, seconds in pool.submit(api_seconds, data_file(folder, "plain", length), runs).result().items():
                print(f"{f'validate() on {length:,} rows of {source}':42}{seconds:8.3f} s", flush=True)
    with ProcessPoolExecutor(1) as pool:
        list(
            pool.map(write, [folder / f"m{seed}.csv" for seed in range(200)], [200] * 200, ["plain"] * 200, range(200))
        )
    for seed in range(200):
        (folder / f"m{seed}.toml").write_text(
            f'[data]\npath = "m{seed}.csv"\ntime = "t"\n[model]\nformula = "y ~ {RIGHT}"'
        )
        (folder / f"m{seed}.inp").write_text(gretl_script(folder / f"m{seed}.csv", NAMES, False))
    seconds = median_seconds([*REGDIAG, "batch", ".", "--out", "all", "--format", "json"], folder, 1)
    print(f"{'batch of 200 models to JSON':42}{seconds:8.2f} s")
    if shutil.which("gretlcli"):
        start = time.perf_counter()
        for seed in range(200):
            subprocess.run(["gretlcli", "-b", f"m{seed}.inp"], cwd=folder, capture_output=True, check=True)
        print(f"{'200 gretl runs':42}{time.perf_counter() - start:8.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="TEXT", help="jobs whose name holds any of these, or 'small'"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if not options.only or "small" in options.only:
            small(Path(name), options.rows)
        if options.only != ["small"]:
            large(Path(name), options.rows, options.only)
