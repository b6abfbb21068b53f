"""`Forecaster`, and the two ways to get one: `fit` and `load`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from foretell.base.errors import ForetellError, choose, whole_number
from foretell.base.progress import notice
from foretell.data.events import Events
from foretell.data.reading import as_events
from foretell.data.rows import Side
from foretell.forecaster.classify import ClassifyMethods
from foretell.forecaster.effects import EffectMethods
from foretell.forecaster.explain import ExplainMethods
from foretell.forecaster.facts import FactMethods
from foretell.forecaster.fitting import fit_model, refit_stale, stale_parts
from foretell.forecaster.logged import sparing_logged_events, version_of, with_logged_events
from foretell.forecaster.next_set import NextSetMethods
from foretell.forecaster.predict import PredictMethods
from foretell.forecaster.saving import load_model, save_model
from foretell.forecaster.timing import TimingMethods
from foretell.storage.writer import sole_writer


class Forecaster(
    PredictMethods, ExplainMethods, TimingMethods, NextSetMethods, FactMethods, EffectMethods, ClassifyMethods
):
    """A fitted model with its history.

    Any number of threads may ask it questions at once. `update` needs the model to itself.
    """

    def __repr__(self) -> str:
        return f"<Forecaster {self.name}: {len(self.store.history):,} events; answers {', '.join(self.tasks)}>"

    @property
    def events(self) -> Events:
        """Everything that the model has been told, in the fit and in updates."""
        return self.store.events()

    def update(self, events: Any) -> Self:
        """Add events to the history, in place and without a refit. They may be late and have new names.

        A table or file is read like the one that the model was fitted on. If anything in it is wrong, the
        model stays as it was.
        """
        self.store.append(as_events(events, self.store.options))
        return self

    def search(self, text: str, k: int = 10, side: Side = "subject") -> pl.DataFrame:
        """The `name` and `label` of up to `k` known entities (or relations) that hold or resemble `text`."""
        history = self.store.history
        vocabulary, _ = self.store.vocabulary(side)
        known = history.known_ids[choose("side", side, history.known_ids)].first_seen < np.inf  # type: ignore[index]
        ids = vocabulary.search(text, known, whole_number("k", k))
        columns = {
            "name": [vocabulary.names[i] for i in ids],
            "label": [vocabulary.labels.get(i) for i in ids],
        }
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write weights, names, history and settings to one file, atomically."""
        with sparing_logged_events(self, path):
            save_model(self, path)


def load(path: str | os.PathLike[str]) -> Forecaster:
    """Open a file that `Forecaster.save` wrote. No code in a file is ever run, and the file is not changed.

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


def _read(path: str | os.PathLike[str]) -> Forecaster:
    return with_logged_events(lambda: load_model(Forecaster, path), path)


def fit(
    events: Any,
    model: Any = "evidence",
    validation: Any = None,
    seed: int = 0,
    tasks: Iterable[str] | None = None,
) -> Forecaster:
    """Fit a model on events.

    Args:
        events: `Events`, or a table or file with the columns subject, relation, object and time.
        model: A model's name, or its settings object.
        validation: Events for choosing settings, which do not join the history. Without them, a slice of
            `events` serves.
        seed: The same seed gives the same model.
        tasks: The questions to prepare, such as ["predict"]. By default, all that model and data support.
    """
    return fit_model(Forecaster, events, model, validation, seed, tasks)
