import random
import re

import formulaic
import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag import InputError
from tests.support import QUICK, check, estimates, planted


def coefficients(formula, frame=None, **arguments):
    result = regdiag.validate(planted() if frame is None else frame, formula, config=QUICK, **arguments)
    return {each.name: each.estimate for each in result.results.model.coefficients}


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a * g",
        "y ~ 0 + g + a",
        "y ~ a:g",
        "y ~ g * h",
        "y ~ g:h",
        "y ~ 0 + g:h + a:g:h",
        "y ~ (a + b + g)**2 - a:b",
        "np.log(y) ~ I(a**2) + np.log(c) * C(h) - 1",
        "y ~ C(g, contr.treatment('q')) + poly(a, 2)",
    ],
)
def test_names_and_coding_match_formulaic(formula):
    frame = planted().assign(h=lambda f: np.where(f["block"] > 12, "u", "v"))
    y, x = formulaic.model_matrix(formula, frame, context={"np": np})
    assert coefficients(formula, frame) == pytest.approx(
        dict(zip(x.columns, np.linalg.lstsq(x, y)[0].ravel(), strict=True))
    )


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ I(block^2)", lambda f: [f["block"] ** 2]),
        ("y ~ I(-a^2 + 2^-1 * b)", lambda f: [-(f["a"] ** 2) + f["b"] / 2]),
        ("y ~ log(c, 10) + sqrt(abs(a))", lambda f: [np.log10(f["c"]), f["a"].abs() ** 0.5]),
        ("y ~ lag(diff(log(c), 4), k = 2)", lambda f: [np.log(f["c"]).diff(4).shift(2)]),
        ("y ~ diff(diff(a)) + trend()", lambda f: [f["a"].diff().diff(), f["t"]]),
        ("y ~ during(1950, 1959Q2) + during('2000Q1')", lambda f: [f["t"].between(41, 78), f["t"] > 240]),
        ("y ~ season()", lambda f: [f["quarter"].str.endswith(q) for q in "234"]),
        ("y ~ relevel(factor(g), ref = 'r')", lambda f: [f["g"] == "p", f["g"] == "q"]),
        ("y ~ I(lag(g) == 'p') + pmax(a, 0)", lambda f: [(f["g"] == "p").astype(float).shift(), f["a"].clip(lower=0)]),
        ("y ~ ifelse(a > 0 & b < 1, c, 0)", lambda f: [f["c"].where((f["a"] > 0) & (f["b"] < 1), 0)]),
        ("Y ~ poly(A, 2, raw = TRUE)", lambda f: [f["a"], f["a"] ** 2]),
    ],
)
def test_the_vocabulary_means_what_it_says(formula, columns):
    frame = planted()
    table = pd.concat([frame["y"], frame["y"] * 0 + 1, *columns(frame)], axis=1).astype(float).dropna().to_numpy()
    ours = coefficients(formula, frame.sample(frac=1, random_state=0), time="quarter")
    assert list(ours.values()) == pytest.approx(np.linalg.lstsq(table[:, 1:], table[:, 0])[0])


def test_awkward_names_and_the_dot():
    names = {"a": "log", "b": "C", "c": "GDP (%) `real`", "w": "Intercept", "y": "loss.rate"}
    frame = planted()[["quarter", *names]].rename(columns=names)
    assert list(coefficients("loss.rate ~ .", frame, time="quarter").values()) == pytest.approx(
        list(coefficients("y ~ a + b + c + w").values())
    )


@pytest.mark.parametrize(
    "attack",
    [
        "I(open('{}', 'w').write('x'))",
        "__import__('pathlib').Path('{}').touch()",
        "I(a.__class__)",
        "I(a[0])",
        "I((lambda: open('{}', 'w'))())",
        "np.save('{}', a)",
        "C(g, open('{}', 'w'))",
        "{{open('{}', 'w')}}",
        "I([x for x in a])",
        "log(a)(b)",
    ],
)
@pytest.mark.parametrize("template", ["y ~ {}", "{} ~ a"])
def test_code_is_refused_with_no_side_effect(attack, template, tmp_path):
    with pytest.raises(InputError):
        coefficients(template.format(attack.format(tmp_path / "proof")))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a + a^2", "I(a^2)"),
        ("y ~ a / b", "I(a / b)"),
        ("y ~ a + ", "ends"),
        ("y = a", "~"),
        ("y ~ lgo(a)", "Did you mean 'log'"),
        ("y ~ serail", "Did you mean 'serial'"),
        ("y ~ a b", "backticks"),
        ("y ~ a + y", "response"),
        ("y ~ lag(a, -1)", "future"),
        ("y ~ lag(a)", "--time"),
        ("y ~ log(a)", "at row 2, where a is -1.12"),
        ("y ~ I(a * 9^9^9)", "too large"),
        ("y ~ a + b + I(a + b) + c", "combination of a and b"),
        ("y ~ quarter", "looks like an id"),
        ("y ~ C(g, ref = 'x')", "reference level"),
        ("y ~ " + "(" * 100 + "a" + ")" * 100, "nested"),
        ("y ~ " + "a + " * 20_000 + "a", "characters"),
        ("y ~ (.)^8", "terms"),
        ("y ~ C(block):g:poly(a, 12):poly(b, 12)", "2,000"),
    ],
    ids=lambda text: text[:25],
)
def test_an_error_names_the_cause_and_the_cure(formula, words):
    with pytest.raises(InputError, match=re.escape(words)):
        coefficients(formula)


def test_an_error_points_at_the_place():
    with pytest.raises(InputError) as raised:
        coefficients("y ~ a + * b")
    *_, excerpt, pointer = str(raised.value).splitlines()
    assert excerpt[pointer.index("^")] == "*"


def test_a_design_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr("regdiag.model.design.COPIES_OF_DESIGN", 10**12)
    with pytest.raises(InputError, match="GiB"):
        coefficients("y ~ a")


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(["a", "b", "c", "g", "holed", "block", "1", "2", "0", "'p'", "trend()", "season()", "."])
    one, other = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
    forms = ["{} + {}", "{} + {}", "{}:{}", "{} * {}", "{} - {}", "({})^{}", "I({} / {})", "I({} == {})", "I({} > {})"]
    forms += [f"{name}({{}})" for name in ("log", "exp", "C", "lag", "diff", "scale", "abs")]
    return rng.choice([*forms, "poly({}, 2)", "ns({}, 3)", "bs({}, {})", "pmax({}, {})", "during({})"]).format(
        one, other
    )


@pytest.mark.parametrize("seed", range(4))
def test_fuzzed_formulas_give_a_result_or_an_input_error(seed):
    rng, frame, completed = (
        random.Random(seed),
        planted().head(70)[["quarter", "y", "a", "b", "c", "g", "holed", "block"]],
        0,
    )
    for _ in range(150):
        text = f"{rng.choice(['y', 'y', 'log(y)', 'diff(y)', random_expression(rng, 2)])} ~ {random_expression(rng, 3)}"
        if rng.random() < 0.2:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice("()[]`'\",~=\\\x00é. ") + text[at + rng.randint(0, 1) :]
        try:
            result = regdiag.validate(frame, text, "quarter")
        except InputError:
            continue
        completed += 1
        assert not [(each.id, each.reason) for each in result.results.checks if each.status == "error"], text
    assert completed > 10


def test_lags_do_not_cross_gaps_or_entities():
    frame = (
        planted().head(40).assign(unit=np.repeat(["u", "v"], 20), year=np.tile(np.arange(2000, 2020), 2)).drop(index=7)
    )
    result = regdiag.validate(frame.sample(frac=1, random_state=1), "y ~ lag(a)", "year", "unit")
    rows = np.setdiff1d(np.arange(40), [0, 7, 8, 20])
    slope, intercept = np.polyfit(planted()["a"][rows - 1], planted()["y"][rows], 1)
    assert estimates(result) == pytest.approx([intercept, slope])
    assert check(result, "time_order").values["gaps"] == 1
