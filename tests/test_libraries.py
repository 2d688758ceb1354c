"""A library may change its private names in any release."""

import ast
import re
from pathlib import Path

import echobench

NAMED_TUPLES = {"_asdict", "_fields", "_replace"}


def private_names(source):
    """Those that it imports from a library, or reads on an object other than its own."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from re.findall(r"\b_[a-z]\w*", ast.unparse(node))
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "cls"):
            yield from re.findall(r"^_[a-z]\w*", node.attr)


def test_no_private_name_of_scikit_learn_or_scikit_rf_is_used():
    assert set(private_names("from sklearn._a import b; b._c; super()._d")) == {"_a", "_c", "_d"}
    for path in Path(echobench.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if re.search(r"(from|import) (sklearn|skrf|lightgbm)", source):
            assert set(private_names(source)) <= NAMED_TUPLES, path
