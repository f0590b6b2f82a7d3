"""Writes the sample data. Run it from anywhere: python sample_data/make.py"""

from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

HERE = Path(__file__).parent


def loans():
    rng = np.random.default_rng(2)
    n = 600
    frame = pd.DataFrame(
        {
            "loan": [f"L{number:04}" for number in range(1, n + 1)],
            "ltv": rng.normal(72, 11, n).round(1),
            "balance": np.exp(rng.normal(12, 0.5, n)).round(-2).astype(int),
            "age_months": rng.integers(6, 120, n),
            "region": rng.choice(["East", "North", "South", "West"], n, p=[0.3, 0.3, 0.25, 0.15]),
        }
    )
    level = frame["region"].map({"East": 0, "North": 2.5, "South": -1.5, "West": 4})
    mean = 32 + 0.45 * frame["ltv"] - 2.2 * np.log(frame["balance"]) - 0.04 * frame["age_months"] + level
    return frame.assign(lgd=(mean + rng.normal(0, 4.5, n)).round(2))


def economy():
    source = sm.datasets.macrodata.load_pandas().data
    quarters = [f"{year:.0f}Q{quarter:.0f}" for year, quarter in zip(source["year"], source["quarter"], strict=True)]
    names = {"unemp": "unemployment", "realgdp": "gdp", "tbilrate": "tbill", "infl": "inflation"}
    return source[list(names)].rename(columns=names).set_axis(pd.Index(quarters, name="quarter")).reset_index()


def submitted(data):
    """What a developer would hand over: R's names, and the digits that R prints."""
    change = data["unemployment"].diff()
    terms = {
        "(Intercept)": 1.0,
        "lag(diff(unemployment), 1)": change.shift(1),
        "diff(log(gdp))": np.log(data["gdp"]).diff(),
        "lag(diff(tbill), 4)": data["tbill"].diff().shift(4),
    }
    rows = data["quarter"].between("1961Q1", "2007Q1")
    fit = sm.OLS(change[rows], pd.DataFrame(terms)[rows]).fit()
    return pd.DataFrame({"term": list(terms), "estimate": fit.params.to_numpy(), "std_error": fit.bse.to_numpy()})


def scenarios(data):
    """Invented paths: annualised growth in per cent, and the bill rate."""
    quarters = pd.period_range("2009Q4", periods=9, freq="Q").astype(str)
    paths = {
        "baseline": ([2.5, 3, 3, 3.2, 3.4, 3.5, 3.5, 3.5, 3.5], np.linspace(0.15, 1.75, 9)),
        "adverse": ([-1, -2.5, -2, -1, 0, 1, 2, 2.5, 3], np.full(9, 0.1)),
        "severely adverse": ([-4, -7.5, -6, -4, -2, 0, 1.5, 2.5, 3.5], np.full(9, 0.1)),
    }
    return pd.concat(
        pd.DataFrame(
            {
                "scenario": name,
                "quarter": quarters,
                "gdp": (data["gdp"].iloc[-1] * np.exp(np.cumsum(growth) / 400)).round(1),
                "tbill": rate.round(2),
            }
        )
        for name, (growth, rate) in paths.items()
    )


if __name__ == "__main__":
    loans().to_csv(HERE / "loans.csv", index=False)
    engel = sm.datasets.engel.load_pandas().data.rename(columns={"foodexp": "food"})
    engel.round(2).to_csv(HERE / "engel.csv", index=False)
    firms = sm.datasets.grunfeld.load_pandas().data.astype({"year": int})
    firms[["firm", "year", "invest", "value", "capital"]].to_csv(HERE / "firms.csv", index=False)
    economy().to_csv(HERE / "stress_test/economy.csv", index=False)
    submitted(economy()).to_csv(HERE / "stress_test/submitted.csv", index=False, float_format="%.5f")
    scenarios(economy()).to_csv(HERE / "stress_test/scenarios.csv", index=False)
