import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import PLANTED, ROOT, SAMPLES, STRESS

ENGEL = ["validate", "--config", SAMPLES / "engel.toml"]
LOANS = ["validate", "--config", SAMPLES / "loans.toml"]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (LOANS, 0),
        (ENGEL, 1),
        ([*ENGEL, "--fail-on", "never"], 0),
        ([*LOANS, "--set", "checks.adj_r_squared.warn_below=0.99"], 0),
        ([*LOANS, "--set", "checks.adj_r_squared.warn_below=0.99", "--fail-on", "warn"], 1),
        ([*LOANS, "--set", "policy.required=['stability']", "--fail-on", "never"], 3),
        (["validate", "--no-such-flag"], 2),
    ],
)
def test_exit_codes(cli, arguments, code):
    assert cli(*arguments)[0] == code


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.csv", "-f", "y ~ a"], "does not exist"),
        ([PLANTED, "-f", "y ~ nothing"], "no column 'nothing'"),
        ([PLANTED, "-f", "y ~ a +"], "formula ends"),
        ([PLANTED, "-f", "y ~ a + I(2 * a)"], "singular"),
        ([PLANTED], "No formula"),
        ([PLANTED, "-f", "y ~ a", "-o", "report.docx"], "no known format"),
        ([PLANTED, "-f", "y ~ a", "--freeze", "r.json"], "two different outputs"),
        ([PLANTED, "-f", "y ~ a", "--as-of", "soon"], "as-of"),
    ],
)
def test_bad_input_gets_one_message_and_no_report(cli, arguments, words):
    code, out, err = cli("validate", *arguments, "-o", "r.json")
    assert (code, out, err.count("Error:"), list(Path().iterdir())) == (2, "", 1, [])
    assert words in err


def test_an_output_never_replaces_an_input(cli):
    Path("data.csv").write_bytes(PLANTED.read_bytes())
    Path("link.csv").symlink_to("data.csv")
    assert cli("validate", "data.csv", "-f", "y ~ a", "-o", "first.json", "-o", "link.csv")[0] == 2
    assert (Path("data.csv").read_bytes(), Path("first.json").exists()) == (PLANTED.read_bytes(), False)


def test_standard_output_is_strict_json_and_nothing_else(cli):
    _, out, _ = cli(*ENGEL, "-o", "-", "-o", "r.md")
    assert json.loads(out, parse_constant=pytest.fail)["findings"][0]["id"] == "unequal_variance"


def test_the_summary_fits_a_screen_and_has_no_colour_in_a_pipe(cli):
    _, out, _ = cli("validate", "--config", STRESS / "validation.toml", "-o", "r.json")
    assert len(out.splitlines()) <= 24
    assert out.startswith("FAIL") and out.endswith("Wrote r.json\n") and "\x1b" not in out


def test_colour_on_a_terminal_unless_refused(monkeypatch):
    from regdiag.cli.delivery import paint

    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[31m" in paint("x", "fail")
    monkeypatch.setenv("NO_COLOR", "1")
    assert paint("x", "fail") == "x"


@pytest.mark.parametrize(
    ("data", "response"), [("loans.csv", "lgd"), ("firms.csv", "invest"), ("stress_test/economy.csv", "tbill")]
)
def test_init_writes_a_config_that_runs_once_the_response_is_named(cli, data, response):
    Path("configs").mkdir()
    assert cli("init", SAMPLES / data, "-o", "configs/v.toml")[0] == 0
    text = Path("configs/v.toml").read_text()
    Path("configs/v.toml").write_text(text.replace("RESPONSE", response))
    assert cli("validate", "--config", "configs/v.toml")[0] in (0, 1)
    assert ('entity = "firm"' in text) == (data == "firms.csv")
    assert cli("init", SAMPLES / data, "-o", "configs/v.toml")[0] == 2


def test_predict_keeps_the_rows_and_columns_and_their_conventions(cli):
    cli(*ENGEL, "--freeze", "model.json")
    Path("new.csv").write_text('note;income\n=1+1;500,5\n"a;b";\n-3;9000\n')
    code, _, err = cli("predict", "model.json", "new.csv", "-o", "out.csv")
    written = pd.read_csv("out.csv", sep=";", decimal=",")
    intercept, slope = json.loads(Path("model.json").read_text())["equation"]["coefficients"]
    assert (code, list(written["note"])) == (0, ["'=1+1", "a;b", "-3"])
    assert written["prediction"][0] == pytest.approx(intercept + 500.5 * slope)
    assert "No prediction for 1 row" in err and "Outside the development range: 1 row" in err


def test_checks_lists_and_explains(cli):
    assert "durbin_watson" in cli("checks")[1]
    assert "lmtest::dwtest" in cli("checks", "durbin_watson")[1]
    assert "Did you mean 'durbin_watson'" in cli("checks", "durbin")[2]


def test_the_documented_catalogue_is_current(cli):
    assert cli("checks", "--markdown")[1] == (ROOT / "docs/checks.md").read_text(), "run: make docs"


def loaded_by(*arguments, stdin=None):
    script = "import sys; from regdiag.cli.main import main; code = main(sys.argv[1:]); print(code, *sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *arguments], input=stdin, capture_output=True, check=True)
    return done.stdout.decode().splitlines()[-1].split()


def test_help_loads_no_numerical_library():
    assert not {"numpy", "pandas", "scipy", "statsmodels", "matplotlib"} & set(loaded_by("validate", "--help"))


def test_a_json_run_from_standard_input_loads_no_drawing_library():
    code, *modules = loaded_by("validate", "-", "-f", "y ~ a + b + c", "-o", "-", stdin=PLANTED.read_bytes())
    assert code == "0"
    assert not {"matplotlib", "weasyprint", "jinja2"} & set(modules)
