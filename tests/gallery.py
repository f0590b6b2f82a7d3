"""The kinds of model that a report must lay out well. `python -m tests.gallery DIR [ROWS]` renders them to look at."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import regdiag

SAMPLES = Path(__file__).parent.parent / "sample_data"


def short_series():
    economy = pd.read_csv(SAMPLES / "stress_test/economy.csv")
    return regdiag.validate(
        economy[economy["quarter"].str.endswith("Q1")].head(26), "unemployment ~ tbill + gdp", "quarter"
    )


def wages():
    rng, n = np.random.default_rng(3), 900
    frame = pd.DataFrame(
        {
            "education": rng.integers(8, 19, n),
            "experience": rng.integers(0, 45, n),
            "occupation": rng.choice(["management", "office", "sales", "services", "technical", "worker"], n),
            "gender": rng.choice(["female", "male"], n),
            "married": rng.choice(["no", "yes"], n),
        }
    )
    mean = 0.8 + 0.08 * frame["education"] + 0.03 * frame["experience"] - 0.0005 * frame["experience"] ** 2
    frame["wage"] = np.exp(mean + 0.15 * (frame["gender"] == "male") + 0.3 * rng.standard_t(4, n)).round(2)
    formula = "log(wage) ~ education + experience + I(experience^2) + occupation + gender * married"
    return regdiag.validate(frame, formula, config={"model": {"covariance": "HC1"}})


def wide():
    rng, n = np.random.default_rng(4), 2000
    names = [f"Seasonally adjusted balance of retail exposures, segment {j} (EUR m)" for j in range(40)]
    frame = pd.DataFrame(rng.normal(size=(n, 40)) + rng.normal(size=(n, 1)), columns=names)
    frame[names[1]] = frame[names[0]] + 0.05 * rng.normal(size=n)
    frame["loss"] = (
        0.2 * frame.sum(axis=1) + 0.2 * frame[names[30]] ** 2 + rng.normal(size=n) * np.exp(0.3 * frame[names[5]])
    )
    frame["Originating branch office"] = rng.choice([f"Regional branch office number {j}" for j in range(50)], n)
    return regdiag.validate(frame, "loss ~ .")


def large(n=30_000):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    frame = frame.assign(t=np.arange(n), segment=rng.choice(list("abcd"), n), x3=np.exp(frame["x3"]))
    frame["y"] = frame["x1"] - frame["x2"] + 0.2 * frame["x2"] ** 2 + 0.1 * frame["x3"] + rng.normal(size=n)
    return regdiag.validate(frame, "y ~ x1 + x2 + x3 + segment", "t")


GALLERY = {
    "short_series": short_series,
    "passing": lambda: regdiag.validate(config=SAMPLES / "loans.toml"),
    "stress_test": lambda: regdiag.validate(config=SAMPLES / "stress_test/validation.toml"),
    "wages": wages,
    "panel": lambda: regdiag.validate(config=SAMPLES / "firms.toml"),
    "wide": wide,
    "large": large,
    "intercept_only": lambda: regdiag.validate(SAMPLES / "stress_test/economy.csv", "inflation ~ 1", "quarter"),
}

if __name__ == "__main__":
    for name, make in GALLERY.items():
        result = make(int(sys.argv[2])) if name == "large" and len(sys.argv) > 2 else make()
        print(result.verdict, *result.save(Path(sys.argv[1], f"{name}.html"), Path(sys.argv[1], f"{name}.pdf")))
