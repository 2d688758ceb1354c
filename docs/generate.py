"""A Sphinx extension that fills in the reference from the code, as the pages are read.

A page asks for a part with a comment, which a repository browser does not show:

    <!-- commands -->
    <!-- keys MODULE:MODEL [PREFIX] [except KEY ...] -->
    <!-- units -->
    <!-- python PACKAGE -->
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Literal, get_args, get_origin

import typer
from pydantic import TypeAdapter

from echobench import units
from echobench.cli import app as cli
from echobench.model import Model, Quantity, QuantityOrAuto

PLAIN = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
BOUNDS = {"gt": "over", "ge": "at least", "lt": "under", "le": "at most"}


def table(headings, rows):
    def line(cells):
        escaped = (" ".join(cell.split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, rows))


def commands():
    cli.add_commands()
    groups = {title: [] for title in (cli.START, cli.SCAN, cli.BENCH, cli.ANALYSE, cli.LEARN)}
    for command in typer.main.get_command(cli.app).commands.values():
        groups.setdefault(command.rich_help_panel, []).append(command_section(command))
    groups[cli.STUDIES] = groups.pop(cli.STUDIES)
    return "\n".join(f"## {title}\n\n" + "\n".join(parts) for title, parts in groups.items())


def command_section(command):
    context = typer.Context(command)
    usage = " ".join(["echobench", command.name, *command.collect_usage_pieces(context)])
    example = command.epilog.partition("Example: ")[2]
    records = (each.get_help_record(context) for each in command.params)
    # Typer adds a Python type in angle brackets, which means nothing on a command line.
    rows = [(f"`{name.partition(' <')[0]}`", text) for name, text in records]
    return (
        f"### {command.name}\n\n{command.help}\n\n```text\n{usage}\n```\n\n"
        f"{table(('Argument or option', 'Meaning'), rows)}\nExample: `{example}`\n"
    )


def is_model(kind):
    return inspect.isclass(kind) and issubclass(kind, Model)


def find(test, kind):
    """The first part of a type, at any depth, that passes the test."""
    if test(kind):
        return kind
    return next(filter(None, (find(test, part) for part in get_args(kind))), None)


def describe(kind):
    """What a value of this type is, in the words of a TOML file."""
    origin = get_origin(kind)
    parts = [each for each in get_args(kind) if each is not type(None)]
    if origin is Annotated:
        return describe_bounded(kind)
    if origin is Literal:
        return ", ".join(f"`{json.dumps(choice)}`" for choice in parts)
    if origin is tuple:
        count = "" if ... in parts else f" of {len(parts)}"
        return f"a list{count}, each {describe(parts[0])}"
    if origin is dict or is_model(kind):
        return "a table"
    return " or ".join(map(describe, parts)) if parts else PLAIN[kind]


def describe_bounded(kind):
    inner, *marks = get_args(kind)
    marks = [part for mark in marks for part in getattr(mark, "metadata", [mark])]
    quantity = find(lambda part: isinstance(part, Quantity), kind)
    show = (lambda value: quantity.kind.format(value, 6)) if quantity else "{:,}".format
    bounds = [
        f"{word} {show(getattr(mark, name))}"
        for name, word in BOUNDS.items()
        for mark in marks
        if hasattr(mark, name)
    ]
    name = quantity.kind.name if quantity and inner is float else describe(inner)
    if isinstance(quantity, QuantityOrAuto):
        name = f'{quantity.kind.name} or `"auto"`'
    return ", ".join([name, *bounds])


def default_of(field, kind):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if find(is_model, kind) or value in (None, "", (), {}):
        return ""
    return f"`{json.dumps(TypeAdapter(kind).dump_python(value, mode='json'))}`"


def key_rows(model, prefix, listed, left_out=()):
    """`listed` has the prefix of each model that the page has shown. Their keys come only once."""
    model.model_rebuild()
    base = next((each for each in model.__mro__ if each in listed), None)
    inherited = base.model_fields if base else {}
    listed.setdefault(model, prefix)
    for key, field in model.model_fields.items():
        if key in left_out or repr(field) == repr(inherited.get(key)):
            continue
        kind = Annotated[field.annotation, None, *field.metadata]
        inner = find(is_model, kind)
        meaning = [field.description or (inner and inner.__doc__)]
        if like := next((each for each in getattr(inner, "__mro__", ()) if each in listed), None):
            meaning.append(f"It takes the keys of `{listed[like].rstrip('.')}`.")
        text = " ".join(filter(None, meaning))
        yield f"`{prefix}{key}`", describe(kind), default_of(field, kind), text
        if inner:
            role = "ROLE." if get_origin(field.annotation) is dict else ""
            yield from key_rows(inner, f"{prefix}{key}.{role}", listed)


def keys(words, listed):
    named, _, left_out = words.partition(" except ")
    name, _, prefix = named.partition(" ")
    rows = key_rows(resolve_name(name), prefix, listed, left_out.split())
    return table(("Key", "Value", "Default", "Meaning"), rows)


def unit_table():
    kinds = [each for each in vars(units).values() if isinstance(each, units.Kind)]
    rows = [(kind.name, ", ".join(f"`{unit}`" for unit in kind.units)) for kind in kinds]
    return table(("Quantity", "Units"), rows)


def python(package):
    """Every public name, functions first. The keys of a model have their own pages."""
    module, functions, classes = import_module(package), [f".. currentmodule:: {package}"], []
    for name in module.__all__:
        value = getattr(module, name)
        if not inspect.isclass(value):
            functions.append(f".. autofunction:: {name}")
        elif is_model(value):
            summary = " ".join(inspect.getdoc(value).split())
            classes.append(f".. class:: {name}(**keys)\n\n   {summary}")
        else:
            classes.append(f".. autoclass:: {name}\n   :members:")
    return "```{eval-rst}\n" + "\n\n".join(functions + classes) + "\n```\n"


def contents(index):
    """The sidebar has the index's headings, and under each the pages that it links to."""
    trees = []
    for section in index.split("\n## ")[1:]:
        pages = "\n".join(re.findall(r"^- \[.+?\]\((.+?\.md)\)", section, re.M))
        trees.append(
            f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n{pages}\n```"
        )
    return "\n".join(trees)


def fill_in(app, page, source):
    folder, listed = (Path(app.srcdir) / page).parent, {}
    parts = {
        "commands": lambda _: commands(),
        "keys": lambda words: keys(words, listed),
        "units": lambda _: unit_table(),
        "python": python,
    }

    def within_manual(link):
        """The built manual has no copy of the code, so a link to that keeps only its text."""
        return link[0] if (folder / link[2]).resolve().is_relative_to(app.srcdir) else link[1]

    text = re.sub(r"\[([^\]]+)\]\((\.\./[^)]+)\)", within_manual, source[0])
    text = re.sub(r"<!-- (\w+) ?(.*?) -->", lambda asked: parts[asked[1]](asked[2]), text)
    source[0] = text + contents(text) if page == "index" else text


def setup(app):
    app.connect("source-read", fill_in)
