"""The questions as endpoints. Names, options, defaults and descriptions come from the Python methods."""

import dataclasses
import inspect
import math
import re
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field
from pydantic_core import to_json

from foretell.base.errors import ForetellError
from foretell.data.csv_output import to_csv
from foretell.data.events import NAMES
from foretell.data.reading import read_table
from foretell.data.reading.sheet import BadValue
from foretell.forecaster.forecaster import Forecaster
from foretell.server import limits
from foretell.server.bodies import Amount, Body, Name, Text, record, several
from foretell.server.limits import Refusal
from foretell.server.served import ServedModel

_NAMES = several(Name)
_CAUSE: Any = Name | Annotated[dict[Text, Name | _NAMES], Field(max_length=limits.K)]  # type: ignore[valid-type]
_QUERY = dict.fromkeys(NAMES, Name) | {"time": Amount, "exclude": _NAMES, "candidates": _NAMES}
_TABLES = {
    "queries": several(record("Query", {}, _QUERY), 1),
    "labels": several(record("Label", {"node": Name}, {"label": Name | bool}), 1),
}
"""Python also takes a path for these. Here they are lists of rows, so no request can have a file read."""
_TYPES = {
    **_QUERY,
    **_TABLES,
    "name": Name,
    "within": Amount,
    "after": Amount,
    "k": Annotated[int, Field(ge=1, le=limits.K)],
    "cause": _CAUSE | several(_CAUSE, 1),
    "properties": _NAMES,
}
_MEDIA = {"json": "application/json", "csv": "text/csv", "html": "text/html"}
_NOTES = {  # where Python's own words speak of files and tables
    "queries": "Many queries, in place of the single one.",
    "labels": "The nodes whose label is known.",
    "cause": "A known event's name, or an object of a new one's properties. For many queries, a list of those.",
}
_WORDS = {"horizon": "within", "node": "labels", "label": "labels", "causal": "relation", "case": "relation"}


class Endpoint:
    def __init__(self, name: str) -> None:
        method = getattr(Forecaster, name)
        self.name = name
        self.description, _, arguments = (inspect.getdoc(method) or "").partition("\n\nArgs:")
        notes = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", arguments, re.MULTILINE))
        notes |= _NOTES
        signature = inspect.signature(method)
        _, *parameters = signature.parameters.values()
        required: dict[str, Any] = {}
        optional: dict[str, Any] = {}
        for parameter in parameters:
            if (kind := _TYPES.get(parameter.name, parameter.annotation)) is Any:
                continue  # until its JSON form is in _TYPES, it could be a path
            kind = Text if kind is str else kind
            default = {} if parameter.default in (None, parameter.empty) else {"default": parameter.default}
            note = " ".join(notes.get(parameter.name, "").split()) or None
            described = Annotated[kind, Field(description=note, json_schema_extra=default)]  # type: ignore[valid-type]
            (required if parameter.default is parameter.empty else optional)[parameter.name] = described
        self._k = next((parameter.default for parameter in parameters if parameter.name == "k"), 1)
        self.tabular = signature.return_annotation is pl.DataFrame
        self.formats = {form: _MEDIA[form] for form in ("json", "csv" if self.tabular else "html")}
        self.body = Body(record(name, required, optional | {"format": Literal[tuple(self.formats)]}))

    def answer(self, served: ServedModel, values: dict[str, Any]) -> tuple[bytes, str]:
        """The content of the response, and its media type."""
        form = values.pop("format", "json")
        with served.reading() as model:
            self._check_size(model, values)
            try:
                tables = {name: read_table(values[name]) for name in _TABLES if name in values}
                result = getattr(model, self.name)(**values | tables)
            except ForetellError as error:
                raise Refusal(str(error), self._blamed(error, values)) from None
        # Plots take long, so they are drawn when updates no longer wait for this question.
        text = result.to_html() if form == "html" else to_csv(result) if form == "csv" else _json(result)
        return text.encode(), self.formats[form]

    def _check_size(self, model: Forecaster, values: dict[str, Any]) -> None:
        lists = [values.get(name) for name in ("queries", "cause", "properties")]
        queries = math.prod(len(each) for each in lists if isinstance(each, list))
        if self.name == "next_set" and not values.keys() & {"queries", "subject"}:
            queries = model.store.history.entities
            if queries > limits.BATCH:
                raise Refusal(f"subject is needed where there are more than {limits.BATCH:,} entities.", "subject")
        if (
            self.name == "embeddings"
            and values.get("of") != "relations"
            and model.store.history.entities > limits.VECTORS
        ):
            raise Refusal(f"There are more than {limits.VECTORS:,} entities. Use `foretell embeddings`.", "of")
        if queries * values.get("k", self._k) > limits.ANSWER_ROWS:
            raise Refusal(f"k times the number of queries must be at most {limits.ANSWER_ROWS:,}.", "k")

    def _blamed(self, error: ForetellError, values: dict[str, Any]) -> str:
        """The field that a message from Python is about: one whose value it quotes, or the first that it names."""
        message, fields = str(error), self.body.schema["properties"]
        quoted = re.search(r"""(?<!\w)(['"]).*?\1""", message)
        words = [_WORDS.get(word, word) for word in re.findall(r"\w+", message)]
        suspects = [name for name, value in values.items() if quoted and quoted[0] in repr(value)]
        suspects = sorted(suspects, key=lambda name: words.index(name) if name in words else len(words))
        for word in ["time"] if isinstance(error, BadValue) else words:
            word = word if word in fields else word.removesuffix("s")
            if word in fields:
                suspects.append("queries" if word in _QUERY and word not in values and "queries" in values else word)
        return next(iter(suspects), next(iter(self.body.schema.get("required", ())), "body"))


def _json(result: Any) -> str:
    """A table is a list of rows, as on the command line. Any other result is an object of its fields."""
    if isinstance(result, pl.DataFrame):
        return result.write_json()
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)] + ["summary"] * hasattr(result, "summary")
        return "{" + ",".join(f'"{name}":{_json(getattr(result, name))}' for name in names) + "}"
    return to_json(result.to_list() if isinstance(result, pl.Series) else result, inf_nan_mode="null").decode()
