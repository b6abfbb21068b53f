"""The list of models. Nothing is imported until it is used, so only a neural model loads PyTorch."""

import dataclasses
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from foretell.base.errors import ForetellError, choose
from foretell.base.extras import require_extra

if TYPE_CHECKING:
    from foretell.tasks.fitting import Part

TIMED = ("events", "mixed")
ORDERED = (*TIMED, "sequences")
GRAPHS = (*TIMED, "facts")
FACTS = ("facts",)

_NEURAL = ("ghnn", "dgnn", "dnntsp")


class PartEntry(NamedTuple):
    """A part of a model. Where two parts have a question in common, the first answers it by default."""

    model: str
    part: str
    """Its name in the model file."""
    code: str
    """Its class, as "module:Class" below this package."""
    tasks: tuple[str, ...]
    data: tuple[str, ...]
    """The kinds of history that it can be fitted on."""
    weightless: bool = False
    """Whether it learns when it is asked, so that a model which was fitted without it answers too."""

    def load(self) -> "type[Part]":
        require_installed(self.model)
        return resolve_name(f"foretell.models.{self.code}")


SETTINGS = {
    "evidence": "evidence.settings:Evidence",
    "ghnn": "ghnn.settings:GHNN",
    "dgnn": "dgnn.settings:DGNN",
    "dnntsp": "dnntsp.settings:DNNTSP",
    "transh": "transh.settings:TransH",
    "evcbr": "evcbr.settings:EvCBR",
    "recency": "baselines.settings:Recency",
    "frequency": "baselines.settings:Frequency",
    "popularity": "baselines.settings:Popularity",
    "transitions": "baselines.settings:Transitions",
}

PARTS = (
    PartEntry("evidence", "events", "evidence.events.part:EventEvidence", ("predict", "explain", "rules"), TIMED),
    PartEntry("evidence", "timing", "evidence.timing.part:TimingEvidence", ("when", "outlook", "explain"), TIMED),
    PartEntry("evidence", "sets", "evidence.sets.part:SetEvidence", ("next_set", "predict", "explain"), ORDERED),
    PartEntry("evidence", "counts", "evidence.counts.part:CountEvidence", ("expect",), TIMED, weightless=True),
    PartEntry("evidence", "facts", "evidence.facts.part:FactEvidence", ("predict", "check", "explain"), FACTS),
    PartEntry("evidence", "claims", "evidence.facts.part:FactEvidence", ("check",), ("mixed",)),
    PartEntry("evidence", "effects", "evidence.effects.part:EffectEvidence", ("effects",), ("facts", "mixed")),
    PartEntry("evidence", "classes", "evidence.classes.part:ClassEvidence", ("classify",), GRAPHS),
    PartEntry("ghnn", "network", "ghnn.part:GHNNPart", ("predict", "when", "explain"), TIMED),
    PartEntry("dgnn", "network", "dgnn.part:DGNNPart", ("predict", "classify"), TIMED),
    PartEntry("dnntsp", "network", "dnntsp.part:DNNTSPPart", ("next_set",), ORDERED),
    PartEntry("transh", "vectors", "transh.part:TransHPart", ("predict", "check"), GRAPHS),
    PartEntry("evcbr", "cases", "evcbr.part:EvCBRPart", ("effects",), GRAPHS),
    PartEntry("recency", "ranks", "baselines.ranks:BaselineRanks", ("predict",), TIMED),
    PartEntry("recency", "sets", "baselines.sets:BaselineSets", ("next_set",), ORDERED),
    PartEntry("frequency", "ranks", "baselines.ranks:BaselineRanks", ("predict",), GRAPHS),
    PartEntry("frequency", "sets", "baselines.sets:BaselineSets", ("next_set",), ORDERED),
    PartEntry("popularity", "ranks", "baselines.ranks:BaselineRanks", ("predict",), GRAPHS),
    PartEntry("popularity", "sets", "baselines.sets:BaselineSets", ("next_set",), ORDERED),
    PartEntry("transitions", "sets", "baselines.sets:BaselineSets", ("next_set",), ORDERED),
)

MODELS = tuple(dict.fromkeys(entry.model for entry in PARTS))
TASKS = tuple(dict.fromkeys(task for entry in PARTS for task in entry.tasks))


def require_installed(model: str) -> None:
    """Raise an error that says what to install, if the model needs an extra that is missing."""
    if model in _NEURAL:
        require_extra("neural", f"The {model} model")


def parts_of(model: str) -> list[PartEntry]:
    return [entry for entry in PARTS if entry.model == model]


def models_for(task: str, data: str | None = None) -> list[str]:
    """The models that answer `task`, on one kind of history or on any."""
    able = (entry.model for entry in PARTS if task in entry.tasks and (data is None or data in entry.data))
    return list(dict.fromkeys(able))


def settings_class(model: str) -> Any:
    require_installed(model)  # so that a backtest stops before it has fitted the other models
    return resolve_name(f"foretell.models.{SETTINGS[choose('model', model, MODELS)]}")


def settings(model: str, **values: Any) -> Any:
    """The settings object of a model, such as `settings("ghnn", size=100)`, to pass to `fit` as `model=`."""
    kind = settings_class(model)
    fields: Mapping[str, Any] = {field.name: field.default for field in dataclasses.fields(kind)}
    for name, value in values.items():
        default = fields[choose(f"{model} setting", name, fields)]
        allowed = (int, float) if isinstance(default, float) else type(default)
        if isinstance(default, int | float | str) and not isinstance(value, allowed):
            raise ForetellError(f"The setting {name} takes a value like {default!r}, not {value!r}.")
    return kind(**values)


def identify(model: object) -> tuple[str, Any]:
    """The name and the settings of a model that is given by either."""
    if isinstance(model, str):
        return model.lower(), settings(model.lower())
    code = f"{type(model).__module__.removeprefix('foretell.models.')}:{type(model).__name__}"
    for name, known in SETTINGS.items():
        if code == known:
            return name, model
    raise ForetellError(f"model= takes a settings object or one of {', '.join(MODELS)}, not {model!r}.")
