"""`Forecaster`, and the two ways to get one: `fit` and `load`."""

import io
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from foretell.base.errors import ForetellError, choose, whole_number
from foretell.base.progress import notice
from foretell.base.threads import refuse_forked
from foretell.data.events import Events
from foretell.data.rows import Side
from foretell.forecaster.classify import ClassifyMethods
from foretell.forecaster.distant import Distant
from foretell.forecaster.effects import EffectMethods
from foretell.forecaster.expect import ExpectMethods
from foretell.forecaster.explain import ExplainMethods
from foretell.forecaster.facts import FactMethods
from foretell.forecaster.fitting import fit_model, refit_stale, stale_parts
from foretell.forecaster.logged import sparing_logged_events, version_of, with_logged_events
from foretell.forecaster.nearest import NearestMethods
from foretell.forecaster.next_set import NextSetMethods
from foretell.forecaster.predict import PredictMethods
from foretell.forecaster.questions import QUESTIONS
from foretell.forecaster.saving import load_model, save_model
from foretell.forecaster.timing import TimingMethods
from foretell.forecaster.upkeep import UpkeepMethods
from foretell.forecaster.wording import source_sentence
from foretell.results.page import Page
from foretell.storage.archive import Place, is_path
from foretell.storage.writer import sole_writer


class Forecaster(
    PredictMethods,
    ExplainMethods,
    TimingMethods,
    ExpectMethods,
    NextSetMethods,
    NearestMethods,
    FactMethods,
    EffectMethods,
    ClassifyMethods,
    UpkeepMethods,
):
    """A fitted model with its history.

    Any number of threads may ask it questions and change it at once. A question sees all of a change or none.
    """

    def __repr__(self) -> str:
        return f"<Forecaster {self.name}: {len(self.store.history):,} events; answers {', '.join(self.tasks)}>"

    @property
    def events(self) -> Events:
        """Everything that the model has been told, in the fit and in updates."""
        with self.lock.shared():
            return self.store.events()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy is made by way of the model file, so later releases open it too."""
        self.save(content := io.BytesIO())
        # A copy has to know that names were forgotten, but must not hold them.
        return _unpickle, (content.getvalue(),), {"forgotten": ("",) * len(self.forgotten)}

    def search(self, text: str, k: int = 10, side: Side = "subject") -> pl.DataFrame:
        """The `name` and `label` of up to `k` known entities (or relations) that hold or resemble `text`."""
        history = self.store.history
        vocabulary, _ = self.store.vocabulary(side)
        known = history.known_ids[choose("side", side, history.known_ids)].first_seen < np.inf  # type: ignore[index]
        ids = vocabulary.search(text, known, min(whole_number("k", k), len(vocabulary)))
        columns = {
            "name": [vocabulary.names[i] for i in ids],
            "label": [vocabulary.labels.get(i) for i in ids],
        }
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))

    def save(self, path: Place) -> None:
        """Write weights, names, history and settings to one file: a path, atomically, or an open binary file."""
        refuse_forked()
        with self.lock.shared(), sparing_logged_events(self, path) if is_path(path, "write") else nullcontext():
            save_model(self, path)


def _beside_changes(question: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(question)
    def ask(self: Forecaster, *arguments: Any, **options: Any) -> Any:
        refuse_forked()
        with self.lock.shared():
            answer = question(self, *arguments, **options)
            return (
                replace(answer, source=source_sentence(self.store, self.name, self.training.until))
                if isinstance(answer, Page)
                else answer
            )

    return ask


for _name in QUESTIONS:
    setattr(Forecaster, _name, _beside_changes(getattr(Forecaster, _name)))


def _unpickle(content: bytes) -> Forecaster:
    return load(io.BytesIO(content))


def load(path: Place) -> Forecaster:
    """Open what `Forecaster.save` wrote, from a path or an open file. No code in it is ever run, and it is not changed.

    A part whose weights are from another release and no longer apply is fitted again, with a notice.
    """
    model = _read(path)
    refit_stale(model, path, "Save the model, so that this happens only once.")
    return model


def load_and_keep(path: str | os.PathLike[str]) -> Forecaster:
    """`load` for a command, whose user cannot save: refitted parts are written back where that can lose nothing."""
    version, model = version_of(path), _read(path)
    if not (stale := stale_parts(model)):
        return model
    refit_stale(model, path)
    if all(name in model.parts for name in stale) and os.access(Path(path).expanduser(), os.W_OK):
        with suppress(ForetellError), sole_writer(path):
            if version_of(path) == version:
                model.save(path)
                notice(f"Saved the new weights in {path}.")
                return model
    notice(f"{path} stays as it was, so the next command will fit them again.")
    return model


def _read(path: Place) -> Forecaster:
    refuse_forked()
    if is_path(path, "read"):
        return with_logged_events(lambda: load_model(Forecaster, path), path)
    return load_model(Forecaster, path)


def fit(
    events: Any,
    model: Any = "evidence",
    validation: Any = None,
    seed: int = 0,
    tasks: Iterable[str] | None = None,
    until: Any = None,
    distant: Distant = "error",
) -> Forecaster:
    """Fit a model on events.

    Args:
        events: `Events`, or a table or file with the columns subject, relation, object and time.
        model: A model's name, or its settings object.
        validation: Events for choosing settings, which do not join the history. Without them, a slice of
            `events` serves.
        seed: The same seed gives the same model.
        tasks: The questions to prepare, such as ["predict"]. By default, all that model and data support.
        until: The record is complete before this time. By default, just after the latest event.
        distant: For lone rows far after all others: an "error", or "keep" or "drop" them.
    """
    refuse_forked()
    return fit_model(Forecaster, events, model, validation, seed, tasks, until, distant)
