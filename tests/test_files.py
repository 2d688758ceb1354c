"""Text as editors and spreadsheets save it."""

import pytest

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


def test_another_code_page_is_refused_and_not_guessed(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("木材、金属。".encode("shift-jis"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_text(path, 100)
