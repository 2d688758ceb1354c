"""Text as editors and spreadsheets save it."""

import pytest

import echobench
from echobench.errors import InputError
from echobench.files import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ['label = "é"\r\n', "Ø 5° ± ½", "y (µm);“z”", "plain"])
def test_short_text_is_decoded_as_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(path, 100) == text


@pytest.mark.parametrize("text", ['label = "− °"\n', "木材", ""])
def test_utf_8_is_never_taken_for_a_code_page(tmp_path, caplog, text):
    (path := tmp_path / "a.txt").write_bytes(text.encode())
    assert read_text(path, 100) == text
    assert not caplog.records


def plan(tmp_path, top, encoding):
    recording = '[recording]\ncarrier = "24 GHz"\nduration = "2000000 µs"'
    text = f'rig = "doppler"\n{top}\n'.encode(encoding)
    text += recording.replace("µ", "µ" if encoding == "cp1252" else "u").encode(
        encoding.removesuffix("-sig").replace("utf-16", "utf-16-le")
    )
    (path := tmp_path / "plan.toml").write_bytes(text)
    return echobench.load_plan(path)


OTHER_CODE_PAGES = [
    ("телефон", "cp1251"),
    ("дуб", "cp1251"),
    ("телефон", "koi8-r"),
    ("dřevo", "cp1250"),
    ("kość", "cp1250"),
    ("ağaç", "cp1254"),
    ("ξύλο", "cp1253"),
    ("Größe", "cp850"),
    ("鉄", "shift-jis"),
    ("木材", "gbk"),
    ("나무", "euc-kr"),
]


@pytest.mark.parametrize(("word", "encoding"), OTHER_CODE_PAGES)
def test_a_label_in_another_code_page_is_refused_and_a_comment_is_not(tmp_path, word, encoding):
    with pytest.raises(InputError, match=r"plan.toml, line 2, .*save it as UTF-8"):
        plan(tmp_path, f'label = "#1 {word}"', encoding)
    assert plan(tmp_path, f'label = "a"  # "{word}"', encoding).label == "a"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_plan_with_western_letters_and_units_opens(tmp_path, encoding):
    opened = plan(tmp_path, 'label = "Würfel, café, 5° ± 2 µm"', encoding)
    assert (opened.label, opened.recording.duration) == ("Würfel, café, 5° ± 2 µm", 2)
