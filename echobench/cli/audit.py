"""The audit of a data set, for any rig."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from echobench.cli._options import Picture, Text, option, picture_from
from echobench.cli.app import Json, command, show


@command("audit sets/training.pkl --method baseline --png audit.png")
def audit(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="As for `train`.")],
    model: Annotated[Text, option("M", "A model file, or builtin:RIG.")] = None,
    test: Annotated[list[str] | None, option("DATA", "A test set, labelled or not.")] = None,
    rig: Annotated[str, option("NAME", "With no model: the data's rig.")] = "doppler",
    method: Annotated[str, option("NAME", "With no model: the method to train.")] = "default",
    by: Annotated[list[str] | None, option("COLUMN", "Break down by this too.")] = None,
    png: Picture = None,
    as_json: Json = False,
) -> None:
    """Show a data set's balance, its leaks, and a model's AUC by SNR and site."""
    from echobench.workflows.audit import audit

    picture = picture_from(png, "audit", *data, *test or ())
    report = audit(data, model, test=test, rig=rig, method=method, by=by or ())
    if picture:
        with picture.drawing() as sketch:
            report.draw(sketch)
    tables = report.to_json()
    show(as_json, tables, *(line for part in tables.items() for line in _lines(*part)))


def _lines(name: str, table: dict[str, Any]) -> Iterator[str]:
    def line(title: str, scores: dict[str, Any]) -> str:
        area = "    -" if scores["auc"] is None else f"{scores['auc']:.3f}"
        counts = ", ".join(f"{count:,} {label}" for label, count in scores["examples"].items())
        return f"{title:36} AUC {area}   {counts}"

    yield line(f"{name} ({table['data']})", table)
    if name != "training":
        leaking = len(table["leaking_groups"])
        yield f"  {leaking:,} of {table['groups']:,} tracks are also in training"
    for facet, values in table["by"].items():
        yield from (line(f"  {facet} {value}", scores) for value, scores in values.items())
