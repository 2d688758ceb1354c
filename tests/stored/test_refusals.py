"""A transcript of format 1 holds no refusals, only the replies that led to them.

The messages here are those that the release which wrote it gives for the same replies.
"""

import json
from pathlib import Path

import pytest

import echobench
from echobench.instruments.errors import InstrumentError
from echobench.workflows.doctor import doctor
from tests.stored.kept import ANSWERS

pytestmark = pytest.mark.usefixtures("stored")
PNA_ESP, ZVA_GCS = "keysight-pna-newport-esp.jsonl", "rohde-schwarz-zva-pi-gcs2.jsonl"
GRBL, ZVA_AT_3_DBM = "keysight-pna-grbl.jsonl", "rohde-schwarz-zva-averaged.jsonl"


def ending_with_another_reply(name, after, reply, other):
    """The transcript, up to the first `reply` that follows `after`, which becomes `other`."""
    lines = [json.loads(line) for line in Path(name).read_text().splitlines()]

    def find(do, text, start):
        later = range(start, len(lines))
        return next(
            n for n in later if lines[n].get("do") == do and text in lines[n].get("text", "")
        )

    changed = find("read", reply, find("write", after, 0))
    lines[changed]["text"] = lines[changed]["text"].replace(reply, other, 1)
    return "".join(json.dumps(line) + "\n" for line in lines[: find("write", "", changed)])


@pytest.mark.parametrize(
    ("name", "after", "reply", "other", "cause"),
    [
        (PNA_ESP, "1SN?", "2", "4", "axis 1 counts in in, but the bench says mm"),
        (PNA_ESP, "2SN?", "-201", "-10", "axis 2 go from -200 to 200 mm, .* only from -10 to 201"),
        (PNA_ESP, "1AC?", "80", "50", r"1AC reads 50\S* after it was set to 80"),
        (ZVA_GCS, "CSV?", "2.0", "1.0", "speaks GCS 1;"),
        (ZVA_GCS, "PUN? 1", "mm", "degree", "axis 1 counts in deg, but the bench says mm"),
        (ZVA_GCS, "DEC? 1", "=80", "=8", r"DEC 1 reads 8\S* after it was set to 80"),
        (GRBL, "$$", "$13=0", "$13=1", r"\$13 is 1: it counts in inches"),
        (GRBL, "$$", "$1=255", "$1=25", r"\$1 is 25: the vertical axis would drop"),
        (GRBL, "$$", "$112=1200", "$112=500", r"\$112 is 500: slower than"),
        (GRBL, "$$", "$121=80", "$121=90", r"\$121 is 90: over the bench's acceleration"),
        (ZVA_GCS, "CHAN:CAT?", "Ch1", "Ch1,2,Ch2", "has the channels 1, 2"),
        (ZVA_GCS, "DEV:NAME?", "WR2.2", "WR10", "is 'WR10': choose"),
        (ZVA_GCS, "PAR:SEL '", "Trc1", "Trc2", "cannot select the trace Trc1"),
        (ZVA_GCS, "SWE:POIN 41", "41", "51", "POIN reads 51 after it was set to 41"),
        (ZVA_AT_3_DBM, "OFFS 3", "3,ONLY", "2,ONLY", "port 1 gives 2 dBm, not 3"),
        ("tof.jsonl", "getSWVersion", "1.30.", "1.10.", r"firmware 1\.10\S* cannot set"),
    ],
)
def test_a_refusal_is_told_from_the_replies(name, after, reply, other, cause, tmp_path):
    transcript = tmp_path / "refused.jsonl"
    transcript.write_text(ending_with_another_reply(name, after, reply, other))
    plan = ANSWERS["transcripts"][name]["plan"]
    with pytest.raises(InstrumentError, match=cause):
        echobench.run(plan, f"replay:{transcript}", tmp_path / "run.h5")


@pytest.mark.parametrize(
    ("configuration", "ok", "detail"),
    [("WR2.2", True, "; port 1 at 0 dBm; port 4 at 0 dBm"), ("WR10", False, "is 'WR10': choose")],
)
def test_the_transcript_of_a_doctor_gives_its_finding(configuration, ok, detail, tmp_path):
    """A doctor connects, asks for the channels and the configuration, and reads the levels."""
    lines = Path(ZVA_GCS).read_text().replace("'WR2.2'", repr(configuration)).splitlines(True)
    asked = next(n for n, line in enumerate(lines) if "CHAN:CAT?" in line)
    connecting, set_up, levels = lines[:8], lines[asked : asked + 4], lines[4:8]
    transcript = tmp_path / "doctor.jsonl"
    transcript.write_text("".join(connecting + set_up + (levels if ok else [])))
    (found,) = [each for each in doctor(f"replay:{transcript}") if each.subject == "vna"]
    assert found.ok == ok
    assert detail in found.detail
