"""The questions as endpoints. Names, options, defaults and descriptions come from the table of questions."""

import dataclasses
import math
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field
from pydantic_core import to_json

from foretell.base.declarations import REQUIRED
from foretell.base.errors import ForetellError, blaming
from foretell.data.csv_output import to_csv
from foretell.data.events import NAMES
from foretell.data.reading import read_table
from foretell.forecaster.forecaster import Forecaster
from foretell.forecaster.questions import QUESTIONS, Option
from foretell.server import limits
from foretell.server.bodies import Amount, Body, Name, Text, Whole, record, several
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
    **_TABLES,
    "bool": bool,
    "int": Whole,
    "float": float,
    "str": Text,
    "name": Name,
    "names": Name | _NAMES,
    "time": Amount,
    "duration": Amount,
    "cause": _CAUSE | several(_CAUSE, 1),
    "where": Annotated[dict[Text, Amount | several(Amount, 1)], Field(max_length=limits.K)],  # type: ignore[misc]
}
"""The JSON form of each kind of option."""
_K = Annotated[int, Field(ge=1, le=limits.K)]
_MULTIPLYING = ("queries", "subject", "name", "cause", "properties")
"""Options whose every item gets `k` rows of its own."""
_MEDIA = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


class Endpoint:
    def __init__(self, name: str) -> None:
        question = QUESTIONS[name]
        self.name, self.description, self._options = name, question.declared.description, question.options
        self.formats = {form: _MEDIA[form] for form in ("json", "csv" if question.tabular else "html")}
        required = {name: _json_type(option) for name, option in self._options.items() if option.default is REQUIRED}
        optional = {name: _json_type(option) for name, option in self._options.items() if name not in required}
        self.body = Body(record(name, required, optional | {"format": Literal[tuple(self.formats)]}))

    def answer(self, served: ServedModel, values: dict[str, Any]) -> tuple[bytes, str]:
        """The content of the response, and its media type."""
        form = values.pop("format", "json")
        with served.reading() as model:
            self._check_size(model, values)
            try:
                for name in values:
                    if self._options[name].kind in _TABLES:
                        with blaming(name):
                            values[name] = read_table(values[name])
                result = getattr(model, self.name)(**values)
            except ForetellError as error:
                raise Refusal(str(error), self._body_field(error.field, values)) from None
        answer = getattr(result, "answer", result)
        if isinstance(answer, pl.DataFrame) and answer.height > limits.ANSWER_ROWS:
            raise Refusal(f"The answer has {answer.height:,} rows, and the limit is {limits.ANSWER_ROWS:,}.", "body")
        # Plots take long, so they are drawn when updates no longer wait for this question.
        text = result.to_html() if form == "html" else to_csv(result) if form == "csv" else _json(result)
        return text.encode(), self.formats[form]

    def _check_size(self, model: Forecaster, values: dict[str, Any]) -> None:
        lists = [values.get(name) for name in _MULTIPLYING]
        queries = math.prod(len(each) for each in lists if isinstance(each, list))
        if self.name in ("next_set", "when") and not values.keys() & {"queries", "subject", "containing"}:
            queries = model.store.history.entities
            if queries > limits.BATCH:
                raise Refusal(f"subject is needed where there are more than {limits.BATCH:,} entities.", "subject")
        if (
            self.name == "embeddings"
            and values.get("of") != "relations"
            and model.store.history.entities > limits.VECTORS
        ):
            raise Refusal(f"There are more than {limits.VECTORS:,} entities. Use `foretell embeddings`.", "of")
        k = values.get("k", self._options["k"].default if "k" in self._options else 1)
        if queries * k > limits.ANSWER_ROWS:
            raise Refusal(f"k times the number of queries must be at most {limits.ANSWER_ROWS:,}.", "k")

    def _body_field(self, field: str | None, values: dict[str, Any]) -> str:
        """The field of the request that holds the option or column `field`."""
        if field in _QUERY and field not in values and "queries" in values:
            return "queries"
        return field if field is not None and field in self._options else "body"


def _json_type(option: Option) -> Any:
    kind: Any = Literal[option.choices] if option.choices else _K if option.name == "k" else _TYPES[option.kind]
    default = {} if option.default in (None, REQUIRED) else {"default": option.default}
    return Annotated[kind, Field(description=option.help or None, json_schema_extra=default)]


def _json(result: Any) -> str:
    """A table is a list of rows, as on the command line. Any other result is an object of its fields."""
    if isinstance(result, pl.DataFrame):
        return result.write_json()
    if dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)] + ["summary"] * hasattr(result, "summary")
        return "{" + ",".join(f'"{name}":{_json(getattr(result, name))}' for name in names) + "}"
    return to_json(result.to_list() if isinstance(result, pl.Series) else result, inf_nan_mode="null").decode()
