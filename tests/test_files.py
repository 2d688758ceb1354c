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
    *((word, "cp1251") for word in ("А1", "S11 и S21", "5 м", "5°С", "я")),  # noqa: RUF001
    *((word, "cp1253") for word in ("5 μm", "λ/2", "ε 2.5")),
    *((word, "cp1255") for word in ("עץ", "א", "הUSB")),
    ("خشب", "cp1256"),
    *(
        (word, "shift-jis")
        for word in ("鉄猫", "電池", "棒", "灯", "PCB板", "テスト", "A布", "景", "PCB値")
    ),
    *((word, "gbk") for word in ("X轴scan", "PCB板", "蛋", "坏")),
    *((word, "cp1250") for word in ("kočka", "terč", "pręt", "koń", "ława", "műanyag", "masă")),
    ("kuća", "cp1250"),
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


WESTERN = [
    "pièce à l’arrêt, fenêtre, cœur brûlé, où, naïve, façade, très créée",  # noqa: RUF001
    "niño, compañía, ¿Qué?, nº 2, calibração, posições, caffè, più, però",
    "Ångström, Größe, Öl, „Maß“, træ, rør, prøve, Ääni",
    "50 µm × 2 – “A”, Ø 5 mm, 3 Å, 2 cm³, ½ inch, 5 €, «été», Fabry–Perot…",  # noqa: RUF001
]


@pytest.mark.parametrize("label", WESTERN)
def test_western_words_in_windows_1252_open(tmp_path, label):
    assert plan(tmp_path, f'label = "{label}"', "cp1252").label == label
