import gzip
import random
import re

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag import InputError
from tests.support import QUICK, area, check, estimates, simple

FRAME = simple(40).assign(z=lambda f: (f["z"] * 1000).round(2), name=[f"São {at}" for at in range(40)])
CLEAN = FRAME.to_csv(index=False)
TRUTH = np.linalg.lstsq(np.c_[np.ones(40), FRAME[["x", "z"]]], FRAME["y"])[0]


def read(tmp_path, content, name="data.csv", formula="y ~ x + z", **data):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return regdiag.validate(path, formula, config={**QUICK, "data": data})


def with_z(form):
    return FRAME.assign(z=FRAME["z"].map(form))


def edited(line, text):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: line - 1], text, *lines[line:]])


SAVED = {
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "aligned with spaces": FRAME[["x", "z", "y"]].to_string(index=False),
    "decimal commas": with_z(lambda z: f"{z:,.2f}".translate(str.maketrans(",.", ".,"))).to_csv(
        index=False, sep=";", decimal=","
    ),
    "french thousands": with_z(lambda z: f"{z:,.2f} €".replace(",", "\u202f").replace(".", ",")).to_csv(
        index=False, sep=";", decimal=","
    ),
    "accounting": FRAME.assign(y=FRAME["y"].map(lambda y: f" $({-y})" if y < 0 else f"${y} ")).to_csv(index=False),
    "per cent": FRAME.assign(x=FRAME["x"].map("{} %".format)).to_csv(index=False),
    "typographic minus": CLEAN.replace("-", "−"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles and notes": f"Losses, by branch,,\nUnit:,EUR,,\n\n{CLEAN}\nSource: ledger, 2024\n* provisional,,,\n",
    "excel hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "units row": CLEAN.replace("\n", "\n%,EUR,EUR,\n", 1),
    "empty rows and columns": "".join(f",{line},\n,,,,,\n\n" for line in CLEAN.splitlines()),
    "trailing delimiter": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "stray spaces and case": CLEAN.replace(",", " , ").replace("x , z", "X , Z "),
    "error cells": CLEAN + "#DIV/0!,1,2,a\n1,#N/A,2,b\n1,2,.,c\nNA,2,3,d\n",
    "cell of two lines": CLEAN.replace("São 3\n", '"São,\n3"\n'),
    "row names": FRAME.to_csv(quoting=2),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(how, tmp_path):
    assert estimates(read(tmp_path, SAVED[how])) == pytest.approx(TRUTH)


def test_other_containers(tmp_path):
    FRAME.to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"Read me": ["first"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    assert estimates(read(tmp_path, gzip.compress(CLEAN.encode()), "data.csv.gz")) == pytest.approx(TRUTH)
    assert estimates(regdiag.validate(tmp_path / "data.parquet", "y ~ x + z")) == pytest.approx(TRUTH)
    workbook = regdiag.validate(tmp_path / "data.xlsx", "y ~ x + z", config={"data": {"sheet": "Data"}})
    assert estimates(workbook) == pytest.approx(TRUTH)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (edited(12, "1,2,345.5,3,a"), ["Line 12", "5 fields"]),
        (edited(12, "1,2"), ["Line 12", "2 fields"]),
        ("Title\n\n" + edited(12, "1,pending,3,a").replace("\n", "\n\n", 3), ["'z'", "line 17", "pending"]),
        (edited(12, "1,inf,3,a"), ["line 12", "infinite"]),
        (edited(12, "1,5%,3,a"), ["mixes units", "line 12"]),
        (edited(12, '1,"2,5",3,a'), ["decimal marks", "line 12"]),
        (CLEAN.replace("name", "z"), ["'z'", "more than once"]),
        (CLEAN + ",".join(map(str, FRAME[["x", "z", "y"]].sum())) + ",All\n", ["line 42", "total"]),
        ("x;z;y\n" + "".join(f"{at};1.{at:03};{at % 7}\n" for at in range(20)), ["decimal", "1.000"]),
        (
            "x\tz\ty\n" + "".join(f"{at}\t{'1.736' if at % 3 else 512 + at}\t{at % 7}\n" for at in range(20)),
            ["decimal"],
        ),
        ("n,x,z,y\n" + "a,1,2,3\nb,2,5,1\nc,4,1,1\nabc Total,7,8,5\n" * 3, ["line 5", "total"]),
        ("", ["no header"]),
        ("x,z,y\n", ["no rows"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_what_is_ambiguous_is_refused_with_its_line(content, words, tmp_path):
    with pytest.raises(InputError) as raised:
        read(tmp_path, content)
    assert all(word in str(raised.value) for word in words), raised.value


def test_labels_that_differ_by_case_or_spaces_are_merged_and_reported(tmp_path):
    regions = ["NA", "North East", "north east ", "NA", "North East", "NorthEast", "South", "NA"] * 5
    result = read(tmp_path, FRAME.assign(g=regions).to_csv(index=False), formula="y ~ g")
    assert [each.label for each in result.results.model.coefficients] == ["Intercept", "g: North East", "g: South"]
    assert any("'north east' as 'North East'" in note for note in result.results.data.reading)


def test_rows_read_are_reconciled_with_rows_used(tmp_path):
    frame = FRAME.assign(t=range(1980, 2020))
    frame.loc[5, "x"], frame.loc[9, "z"], frame.loc[20, "t"] = np.nan, -999, np.nan
    data = read(
        tmp_path, frame.to_csv(index=False), formula="y ~ x + lag(z)", time="t", missing=[-999], exclude_rows=[32]
    ).results.data
    assert data.rows_dropped == {
        "no time or entity": 1,
        "excluded by the config": 1,
        "missing x": 1,
        "no earlier period for a lag or difference": 3,
    }
    assert (data.rows_read, data.rows_used) == (40, 34)


def test_influential_rows_keep_their_file_line_after_sorting_and_dropping(tmp_path):
    frame = FRAME.assign(t=range(40, 0, -1))
    frame.loc[3, "x"], frame.loc[17, "y"] = np.nan, 500
    (tmp_path / "d.csv").write_text("A title\n" + frame.to_csv(index=False))
    assert check(regdiag.validate(tmp_path / "d.csv", "y ~ x + z", "t"), "influential_rows").values["rows"] == [20]


MONTHS = pd.date_range("1998-01-01", periods=40, freq="MS")
QUARTERS = pd.period_range("1998Q1", periods=40, freq="Q")
WORKDAYS = pd.bdate_range("2023-12-01", periods=42).drop(pd.to_datetime(["2023-12-25", "2024-01-01"]))


@pytest.mark.parametrize(
    ("labels", "frequency", "first"),
    [
        (range(1990, 2030), "annual", "1990"),
        (range(5, 205, 5), "regular", "5"),
        (range(20_000, 20_040), "regular", "20000"),
        ([f"{year}/{(year + 1) % 100:02}" for year in range(1975, 2015)], "annual", "1975"),
        *((QUARTERS.strftime(form), "quarterly", "1998Q1") for form in ("%Y:%q", "%Y.%q", "%Y%q", "%Y0%q")),
        *((MONTHS.strftime(form), "monthly", "1998-01") for form in ("%m%Y", "%d%m%Y", "%m.%d.%Y")),
        (MONTHS.strftime("%Y.%m").astype(float), "monthly", "1998-01"),
        ((MONTHS - pd.Timestamp("1899-12-30")).days, "monthly", "1998-01"),
        (np.round(2000 + np.arange(40) / 12, 3), "regular", "2000"),
        *(
            (QUARTERS.strftime(form), "quarterly", "1998Q1")
            for form in ("%YQ%q", "%Y Q%q", "Q%q-%Y", "%qQ%y", "%d/%m/%Y")
        ),
        *(
            (MONTHS.strftime(form), "monthly", "1998-01")
            for form in (
                "%Y%b",
                "%Y%m",
                "%d%b%Y",
                "%b-%y",
                "%B %Y",
                "%YM%m",
                "%Y-%m",
                "%m/%Y",
                "%d.%m.%Y",
                "%d/%m/%Y",
                "%m/%d/%y",
                "%Y%m%d",
                "%b %d, %Y",
                "%Y-%m-%dT00:00:00Z",
            )
        ),
        (pd.date_range("2024-01-05", periods=40, freq="7D").strftime("%m/%d/%Y"), "weekly", "2024-01-05"),
        (WORKDAYS.strftime("%F"), "business-daily", "2023-12-01"),
        (pd.date_range("2024-01-01", periods=40, freq="h").strftime("%F %I:%M %p"), "regular", "2024-01-01"),
        (
            (pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(40) ** 2, "D")).strftime("%F"),
            "irregular",
            "2020-01-01",
        ),
    ],
)
def test_times_are_ordered_by_the_calendar(labels, frequency, first, tmp_path):
    shuffled = FRAME.assign(when=list(labels)).sample(frac=1, random_state=0)
    result = read(tmp_path, shuffled.to_csv(index=False), formula="y ~ lag(x)", time="when")
    assert estimates(result) == pytest.approx(np.polyfit(FRAME["x"][:-1], FRAME["y"][1:], 1)[::-1])
    whole = read(tmp_path, shuffled.to_csv(index=False), time="when").results.data
    assert (whole.frequency, whole.first_period) == (frequency, first)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ([f"{at % 11 + 1}/{at // 11 + 2}/2020" for at in range(40)], "day-first or month-first"),
        (["2019", *QUARTERS[1:].astype(str)], "mixes"),
        ([*MONTHS[1:].strftime("%F"), "2021-02-30"], "line 41 has '2021-02-30'"),
    ],
)
def test_unclear_times_are_refused(labels, words, tmp_path):
    with pytest.raises(InputError, match=re.escape(words)):
        read(tmp_path, FRAME.assign(when=labels).to_csv(index=False), time="when")


def test_typed_dates_and_a_time_index():
    for index in (MONTHS, MONTHS.tz_localize("Europe/Paris"), MONTHS.to_period("M")):
        data = regdiag.validate(FRAME.set_index(index.rename("when")), "y ~ x", "when").results.data
        assert (data.frequency, data.first_period) == ("monthly", "1998-01")


def test_an_unnamed_date_column_is_pointed_out():
    result = regdiag.validate(FRAME.assign(booked=MONTHS.strftime("%d%b%Y")), "y ~ x")
    assert "--time booked" in result.results.notices[0]
    assert not regdiag.validate(FRAME, "y ~ x").results.notices


def test_repeated_times_without_an_entity_never_pass_the_serial_checks():
    frame = FRAME.assign(year=np.tile(np.arange(2000, 2010), 4))
    result = regdiag.validate(frame, "y ~ x + z", "year")
    assert (area(result, "independence").status, result.verdict) == ("skipped", "warn")
    with pytest.raises(InputError, match="entity"):
        regdiag.validate(frame, "y ~ lag(x)", "year")
    with pytest.raises(InputError, match="two rows for 2000"):
        regdiag.validate(frame.assign(firm=np.arange(40) // 20), "y ~ x", "year", "firm")


def test_residuals_either_side_of_a_gap_are_not_neighbours():
    frame = FRAME.assign(year=np.r_[1950:1970, 1975:1995])
    e = FRAME["y"] - np.c_[np.ones(40), FRAME[["x", "z"]]] @ TRUTH
    statistic = np.sum(np.delete(np.diff(e), 19) ** 2) / np.sum(e**2)
    assert check(regdiag.validate(frame, "y ~ x + z", "year"), "durbin_watson").statistic == pytest.approx(statistic)


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_files_give_a_result_or_an_input_error(seed, tmp_path):
    rng, completed = random.Random(seed), 0
    dated = FRAME.assign(t=MONTHS.strftime("%d/%m/%Y")).to_csv(index=False)
    for _ in range(150):
        original = rng.choice([dated] * 8 + list(SAVED.values()))
        content = bytearray(original if isinstance(original, bytes) else original.encode())
        for _ in range(rng.randint(1, 4)):
            at = rng.choice([rng.randrange(30), rng.randrange(len(content)), len(content) - rng.randrange(30)])
            piece = rng.choice([b"", b",", b";", b'"', b"\n", b"\r", b"\0", b"\xff", b"e", b"%", b"(", b" ", b"9" * 30])
            content[at : at + rng.choice([0, 1, 1, 40])] = piece
        try:
            read(tmp_path, bytes(content), **({"time": "t"} if original is dated else {}))
            completed += 1
        except InputError:
            pass
    assert completed > 10


def test_categories_keep_their_identity(tmp_path):
    def labels(result):
        return [each.label for each in result.results.model.coefficients][1:]

    codes = FRAME.assign(g=["1.1", "1.10", "2", "2"] * 10).to_csv(index=False)
    assert labels(read(tmp_path, codes, formula="y ~ C(g)")) == ["g: 1.10", "g: 2"]
    ordered = FRAME.assign(g=pd.Categorical(list("abcb") * 10, categories=list("cdba")))
    assert labels(regdiag.validate(ordered, "y ~ g")) == ["g: b", "g: a"]
    with pytest.raises(InputError, match="numbers with a unit"):
        regdiag.validate(FRAME.assign(g=[f"{at % 10} bp" for at in range(40)]), "y ~ g")
