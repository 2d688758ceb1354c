"""The summaries of `info` and `list`, as people read them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from echobench.cli.app import clock_time
from echobench.units import ANGLE, FREQUENCY, LENGTH, describe_figure

NOTE_WIDTH = 60
_MEANINGS = {
    "asking": "waiting for a person",
    "suspended": "suspended: its process is alive, but held",
    "interrupted": "interrupted: no scan is writing it, and it did not end in good order",
}


def info_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for key, value in summary.items():
        if value is None or value in ([], {}) or key in ("running", "parameter_names"):
            continue
        match key:
            case "later_notes":
                yield from note_lines(value)
            case "band_hz":
                yield f"band: {_band(value)}"
            case "parameters":
                yield f"parameters: {_parameters(summary)}"
            case "aperture" | "voxels":
                yield from (f"{key} {_span(axis, span)}" for axis, span in value.items())
            case "state":
                yield f"state: {_MEANINGS.get(value, value)}"
            case "last_point":
                yield f"last point: {value['number']}{_place(value, ', at ')}"
            case "peak":
                yield f"peak: {value['amplitude']:.4g}{_place(value, ', at ')}"
            case "seconds_left":
                yield f"{'time left' if summary['running'] else 'to resume'}: {clock_time(value)}"
            case "evidence":
                yield from value
            case _ if isinstance(value, dict):
                pairs = ((name, each) for name, each in value.items() if each is not None)
                yield from (f"{name.replace('_', ' ')}: {each}" for name, each in pairs)
            case _ if key.endswith(("_m", "_s", "_hz")):
                yield ": ".join(describe_figure(key, value))
            case _:
                yield f"{key.replace('_', ' ')}: {value}"


def note_lines(notes: Sequence[Mapping[str, str]]) -> list[str]:
    return [f"note {n}, {_local(note['utc'])}: {note['text']}" for n, note in enumerate(notes, 1)]


def list_lines(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """A table with a line for each run, less the columns that are empty."""
    cells = [_cells(row) for row in rows]
    names = [name for name in cells[0] if any(each[name] for each in cells)]
    table = [names, *([each[name] for name in names] for each in cells)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]


def _cells(row: Mapping[str, Any]) -> dict[str, str]:
    notes = "; ".join(filter(None, [row["notes"], *(each["text"] for each in row["later_notes"])]))
    cells = {
        "run": row["path"],
        "created": _local(row["created"]),
        "rig": row["rig"]
        + (" (simulated)" if row["simulated"] else " (imported)" * bool(row["source"])),
        "state": row["state"],
        "points": f"{row['points_done']}/" * (not row["complete"]) + str(row["points_total"]),
        "band": _band(row["band_hz"]) if "band_hz" in row else "",
        "parameters": _parameters(row),
        "label": row["label"],
        "specimen": row["specimen"],
        "notes": notes if len(notes) <= NOTE_WIDTH else notes[: NOTE_WIDTH - 3] + "...",
    }
    return {name: " ".join(str(text or "").split()) for name, text in cells.items()}


def _band(ends_hz: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(FREQUENCY.format(end, 6) for end in ends_hz))


def _parameters(summary: Mapping[str, Any]) -> str:
    names = summary.get("parameter_names", {})
    listed = summary.get("parameters", ())
    return ", ".join(f"{each} ({names[each]})" if each in names else each for each in listed)


def _span(key: str, span: Mapping[str, Any]) -> str:
    text = f"{key.partition('_')[0]}: {_along(key, span['start'])}"
    if span["count"] > 1:
        text += f" to {_along(key, span['stop'])}, {span['count']:,} places"
    return text + (f", {_along(key, span['step'])} apart" if span["step"] else "")


def _place(place: Mapping[str, Any], lead: str) -> str:
    keys = [key for key in place if key.endswith(("_m", "_rad"))]
    text = ", ".join(f"{key.partition('_')[0]} = {_along(key, place[key])}" for key in keys)
    return text and lead + text


def _along(key: str, value: float) -> str:
    return (ANGLE if key.endswith("_rad") else LENGTH).format(round(value, 9), 6)


def _local(utc: str) -> str:
    try:
        return f"{datetime.fromisoformat(utc).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return utc
