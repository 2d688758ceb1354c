"""Text past a stated limit is refused by name. Text within the limits reads as it is."""

import json
import tomllib

import pytest

import echobench
from echobench.io.scans.settings import ImportSettings
from echobench.parsing import load_json, load_toml
from echobench.units import LENGTH
from echobench.workflows.campaigns import load_campaign
from echobench.workflows.editing import save_table
from tests.support import PLAN, plan

DEEP, DIGITS = "nested over 32 deep", "over 100 digits"
PAST_A_LIMIT = {
    "digits": ("points = " + "9" * 5000, DIGITS),
    "grouped digits": ("points = 1" + "_000" * 2000, DIGITS),
    "hexadecimal": ("points = 0x" + "f" * 5000, DIGITS),
    "dotted key": ("a." * 30_000 + "a = 1", DEEP),
    "spaced and quoted key": ("\"a\" . 'b' . " * 15_000 + "a = 1", DEEP),
    "heading": ("[" + "a." * 30_000 + "a]", DEEP),
    "key after a string that ends in quotes": ('b = """x""""\n' + "a." * 30_000 + "a = 1", DEEP),
    "lists": ("a = " + "[" * 30_000 + "]" * 30_000, DEEP),
    "a few lists": ("a = " + "[" * 40 + "]" * 40, DEEP),
    "keys that add up": ("a = " + "{a.a.a.a = " * 10 + "1" + "}" * 10, DEEP),
    "long key": ('"' + "a." * 30_000 + '" = 1', "key of over 200 characters"),
    "size": ("#" * 1_000_001, "over the limit of 1 MB"),
    "unclosed strings": ('a = """' + '\\"""' * 100_000, "not valid TOML"),
}


@pytest.mark.parametrize(("text", "cause"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
@pytest.mark.parametrize("load", [echobench.load_plan, echobench.load_bench, load_campaign])
def test_toml_past_a_limit_is_refused(tmp_path, load, text, cause):
    (tmp_path / "file.toml").write_text(text)
    with pytest.raises(echobench.InputError, match=rf"file\.toml.*{cause}") as refusal:
        load(tmp_path / "file.toml")
    assert len(str(refusal.value)) < 1000


def test_a_refusal_names_the_line():
    with pytest.raises(echobench.InputError, match="line 5,"):
        load_toml('# a\nb = """\n\n"""\nc = ' + "1" * 101, "it")


@pytest.mark.parametrize("text", ['rig\u00a0= "thz"', "rig = \u201cthz\u201d"])
def test_text_from_a_web_page_is_refused_with_its_cause(text):
    with pytest.raises(echobench.InputError, match="line 1, has a no-break space or a curly"):
        load_toml(text, "it")


def test_dots_and_digits_in_strings_comments_and_lists_are_within_the_limits():
    long = "1." * 200 + "9" * 200
    text = f"""# it's "{long}
a = "\\"{long}"
b = '{long}'
c = '''it's
{long}'''
d = \"""a "" {long}\\
{long}\"""
e = {[0.5] * 200}
{"f." * 30}f = {"9" * 100}
"""
    assert load_toml(text, "it") == tomllib.loads(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("9" * 5000, DIGITS), ("[" * 100 + "]" * 100, DEEP), ("[" * 100_000, DEEP), ("{", "damaged")],
    ids=["digits", "lists", "many lists", "cut short"],
)
def test_json_past_a_limit_is_refused(text, cause):
    with pytest.raises(echobench.InputError, match=cause):
        load_json(text, "it")


def test_json_within_the_limits_reads_as_it_is():
    table = {"plan": PLAN, "seed": -(2**63), "x" * 300: [[1.5, None]]}
    assert load_json(json.dumps(table).encode(), "it") == table


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": 10**5000}, DIGITS),
        ({"points": "9" * 5000}, DIGITS),
        ({"start": 10**400}, DIGITS),
        ({"start": "9" * 5000 + " GHz"}, "over 100 characters"),
    ],
    ids=["count", "count as text", "frequency", "frequency as text"],
)
def test_values_from_scripts_and_forms_have_the_same_limits(change, cause):
    with pytest.raises(echobench.InputError, match=cause):
        echobench.ThzPlan.build(**PLAN | {"sweep": PLAN["sweep"] | change})


def test_a_long_quantity_is_read_whole():
    assert LENGTH.parse("0" * 77 + "1 mm") == 0.001


def test_saving_over_a_plan_that_has_passed_a_limit(tmp_path):
    (path := tmp_path / "plan.toml").write_text("a." * 30_000 + "a = 1")
    save_table(plan().to_table(), path, like=path)
    assert echobench.load_plan(path) == plan()


def test_an_optional_choice_may_be_in_any_case():
    assert ImportSettings.build(order="Snake").order == "snake"
