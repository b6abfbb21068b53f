"""The parameters of a function or a dataclass, read from its source.

Importing a question loads polars and numba, which takes several times as long as `foretell --help` does.
"""

import ast
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

REQUIRED: Any = ...

_ARGUMENT = re.compile(r"^    (\w+): (.*(?:\n {8}.*)*)", re.MULTILINE)


class Parameter(NamedTuple):
    name: str
    annotation: str
    """As it is written, without a closing `| None`."""
    default: Any
    """A constant, or REQUIRED."""
    help: str
    """Its line under `Args:` in the docstring, if it has one."""
    positional: bool


class Declaration(NamedTuple):
    description: str
    """The docstring before `Args:`."""
    parameters: tuple[Parameter, ...]
    returns: str


def declaration(module: str, name: str) -> Declaration:
    """The method or dataclass called `name`, in a module such as "forecaster.predict"."""
    node = _definitions(module)[name]
    description, _, arguments = (ast.get_docstring(node) or "").partition("\n\nArgs:")
    helps = {argument: " ".join(text.split()) for argument, text in _ARGUMENT.findall(arguments)}

    def parameter(name: str, annotation: Any, default: Any, positional: bool = False) -> Parameter:
        value = REQUIRED if default is None else ast.literal_eval(default)
        return Parameter(name, ast.unparse(annotation).removesuffix(" | None"), value, helps.get(name, ""), positional)

    if isinstance(node, ast.ClassDef):
        fields = [(ast.unparse(f.target), f.annotation, f.value) for f in node.body if isinstance(f, ast.AnnAssign)]
        return Declaration(description, tuple(parameter(*field) for field in fields if field[0] != "_"), name)
    signature, (_self, *leading) = node.args, node.args.args
    defaults = [None] * (len(leading) - len(signature.defaults)) + signature.defaults + signature.kw_defaults
    declared = zip(leading + signature.kwonlyargs, defaults, strict=True)
    parameters = tuple(parameter(arg.arg, arg.annotation, default, arg in leading) for arg, default in declared)
    return Declaration(description, parameters, ast.unparse(node.returns) if node.returns else "")


@cache
def _definitions(module: str) -> dict[str, ast.ClassDef | ast.FunctionDef]:
    """A module's classes, and their methods."""
    source = Path(__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    classes = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    methods = [node for owner in classes for node in owner.body if isinstance(node, ast.FunctionDef)]
    return {node.name: node for node in methods} | {node.name: node for node in classes}
