"""Which S-parameters a run holds, and in which arrays."""

import re
from collections.abc import Sequence

from echobench.acquire.runfile.reader import Run
from echobench.acquire.setup import setup_of
from echobench.errors import InputError
from echobench.instruments.vna import Parameter, Parameters
from echobench.model import Model
from echobench.parsing import load_json


class _Listed(Model):
    parameters: Parameters


def array_names(parameters: Sequence[str]) -> list[str]:
    """For ["S11", "S21"] they are `sweeps` and `sweeps_S21`."""
    return ["sweeps", *(f"sweeps_{name}" for name in parameters[1:])]


def drift_table(array: str) -> str:
    """Each parameter has a path of its own to drift on: `drift_S21` goes with `sweeps_S21`."""
    return array.replace("sweeps", "drift")


def parameters_attribute(parameters: Sequence[Parameter | str]) -> str:
    """The text of the attribute `parameters`, in which a run that has no plan lists them."""
    return _Listed.build(parameters=parameters).to_toml()


def imported_parameters(names: Sequence[str]) -> str:
    """`parameters_attribute` for the names of traces in files. A lone one may have any."""
    try:
        return parameters_attribute(names)
    except InputError as error:
        if len(names) == 1:
            return parameters_attribute(["S11"])
        raise InputError(f"one run cannot hold {', '.join(names)} ({error}): import each") from None


def parameters_of(run: Run) -> dict[str, Parameter]:
    """Each parameter of a measured or an imported run, in order, under the array that holds it."""
    given = run.stored("parameters") or run.stored("plan").get("sweep", {})
    table = {"parameters": given.get("parameters") or [_only_parameter(run)]}
    parameters = _Listed.parse(table, f"the parameters of {run.path}").parameters
    arrays = array_names([each.parameter for each in parameters])
    return dict(zip(arrays, parameters, strict=True))


def find_parameter(run: Run, wanted: str | None = None) -> tuple[str, Parameter]:
    """The array and the parameter with this S-name or this name of the user's, or the first."""
    held = parameters_of(run)
    for array, each in held.items():
        if wanted is None or wanted.strip().upper() in (each.parameter, (each.name or "").upper()):
            return array, each
    choices = map(str, held.values())
    raise InputError(f"{run.path} has no parameter {wanted!r}, only {', '.join(choices)}")


def _only_parameter(run: Run) -> str:
    """Of a run that lists none: the one that was imported, or the RF port's reflection."""
    settings = load_json(str(run.attributes.get("import_settings", "{}")), str(run.path))
    if imported := re.fullmatch(
        r"[Ss]?([1-4])[,_]?([1-4])", str(settings.get("parameter")).strip()
    ):
        return f"S{imported[1]}{imported[2]}"
    port = setup_of(run).antenna_port or 1
    return f"S{port}{port}"
