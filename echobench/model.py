"""The base of plans, benches and settings: frozen, validated, and stored as TOML."""

import difflib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import CoreSchema, core_schema

from echobench import units
from echobench.errors import InputError
from echobench.files import read_text
from echobench.parsing import MAX_DIGITS, MAX_TOML_BYTES, load_toml, shortened, without_comments

Table = dict[str, Any]
"""As TOML or JSON holds it."""


@dataclass(frozen=True)
class Quantity:
    """Marks a float field that is typed with a unit. Scripts may also pass the SI number."""

    kind: units.Kind

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> CoreSchema:
        bounded = handler(source)
        write = core_schema.plain_serializer_function_ser_schema(self.kind.format, when_used="json")
        read = core_schema.with_info_before_validator_function
        return read(self._read, bounded, serialization=write)

    def _read(self, value: object, info: ValidationInfo) -> float:
        if isinstance(value, int | float) and not info.context and abs(value) <= sys.float_info.max:
            return float(value)
        return self.kind.parse(str(value))


@dataclass(frozen=True)
class QuantityOrAuto(Quantity):
    """Marks a field that takes a quantity, or "auto" to have it found."""

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> CoreSchema:
        def read(value: object, as_quantity: Any) -> Any:
            return "auto" if str(value).strip().lower() == "auto" else as_quantity(value)

        def write(value: float | str, info: core_schema.SerializationInfo) -> float | str:
            as_text = info.mode == "json" and not isinstance(value, str)
            return self.kind.format(float(value)) if as_text else value

        return core_schema.no_info_wrap_validator_function(
            read,
            super().__get_pydantic_core_schema__(float, handler),
            serialization=core_schema.plain_serializer_function_ser_schema(write, info_arg=True),
        )


Length = Annotated[float, Quantity(units.LENGTH)]
LengthOrAuto = Annotated[float | Literal["auto"], QuantityOrAuto(units.LENGTH)]
Angle = Annotated[float, Quantity(units.ANGLE)]
Duration = Annotated[float, Quantity(units.DURATION)]
Frequency = Annotated[float, Quantity(units.FREQUENCY)]
Power = Annotated[float, Quantity(units.POWER)]
Level = Annotated[float, Quantity(units.LEVEL)]
Voltage = Annotated[float, Quantity(units.VOLTAGE)]
Temperature = Annotated[float, Quantity(units.TEMPERATURE)]
Humidity = Annotated[float, Quantity(units.HUMIDITY)]
Speed = Annotated[float, Quantity(units.SPEED)]
Acceleration = Annotated[float, Quantity(units.ACCELERATION)]
AngularSpeed = Annotated[float, Quantity(units.ANGULAR_SPEED)]
AngularAcceleration = Annotated[float, Quantity(units.ANGULAR_ACCELERATION)]


class Model(BaseModel):
    """Unknown keys are errors. `parse` reads a table that a person typed, where units are due."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_wrong_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            table = {key: _as_meant(cls, key, value) for key, value in table.items()}
            for key in sorted(table.keys() - cls.model_fields.keys()):
                known = ", ".join(cls.model_fields)
                close = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"use {known or 'none'}"
                raise InputError(f"unknown key {key!r}: {hint}")
            for key, field in cls.model_fields.items():
                if field.is_required() and key not in table:
                    raise InputError(f"{key} is missing. {field.description or ''}".rstrip(". "))
        return table

    @classmethod
    def build(cls, **fields: Any) -> Self:
        """Like the constructor, but a mistake raises a one-line InputError."""
        return cls.parse(fields, "", typed=False)

    @classmethod
    def parse(cls, table: Any, source: str, *, typed: bool = True) -> Self:
        try:
            return cls.model_validate(table, context={"typed": True} if typed else None)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            cause = "is missing" if first["type"] == "missing" else first["msg"]
            parts = source, place, shortened(cause.removeprefix("Value error, "), 1000)
            raise InputError(": ".join(filter(None, parts))) from None

    def to_table(self) -> Table:
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        return tomli_w.dumps(self.to_table())


def _as_meant(model: type[Model], key: str, value: Any) -> Any:
    """A choice such as "Snake" counts as "snake", and "3001" or 3001.0 as a count of 3001."""
    kind = field.annotation if (field := model.model_fields.get(key)) else None
    # Python will not even print such a number. A form or an option gives it as text.
    long_text = isinstance(value, str) and kind is int and len(value) > MAX_DIGITS
    if long_text or (isinstance(value, int) and abs(value) >= 10**MAX_DIGITS):
        raise InputError(f"{key} has over {MAX_DIGITS} digits")
    if isinstance(value, str) and (choices := _choices(kind)):
        return choices.get(value.strip().lower(), value)
    if kind is int and (whole := re.fullmatch(r"(\d{1,18})(\.0)?", str(value).strip())):
        return int(whole[1])
    return value


def _choices(kind: Any) -> dict[str, Any]:
    """Those of a Literal, which may be optional, by their spelling in lower case."""
    alternatives = get_args(kind) if get_origin(kind) is Union else [kind]
    literals = [each for each in alternatives if get_origin(each) is Literal]
    return {str(choice).lower(): choice for each in literals for choice in get_args(each)}


def parse_toml(text: str, source: str) -> Table:
    """The table in `text`, with every key in lower case."""

    def lower_keys(value: Any) -> Any:
        if isinstance(value, list):
            return [lower_keys(item) for item in value]
        if not isinstance(value, dict):
            return value
        table = {key.lower(): lower_keys(item) for key, item in value.items()}
        if len(table) < len(value):
            keys = shortened(", ".join(value))
            raise InputError(f"{source}: a key is given twice among {keys}")
        return table

    table: Table = lower_keys(load_toml(text, source))
    return table


def read_toml(path: str | Path) -> Table:
    return parse_toml(read_text(Path(path), MAX_TOML_BYTES, without_comments), str(path))


def overlay(table: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """`table` with `changes` made, at any depth."""
    merged = dict(table)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        merged[key] = overlay(table[key], value) if nested else value
    return merged


def leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of a nested table, under its dotted key."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def merged(settings: Model | None, changes: Mapping[str, Any]) -> Table:
    """The fields that were given to a model of settings, with `changes` laid over them."""
    if not isinstance(settings, Model | None):
        raise InputError("settings must be a model, such as ImageSettings")
    table = settings.to_table() if settings else {}
    given = settings.model_fields_set if settings else set()
    return {**{name: table.get(name) for name in given}, **changes}
