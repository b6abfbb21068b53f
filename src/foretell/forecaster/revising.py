"""Changes that rewrite a model's past. Each makes a new model, so a failure leaves the old one as it was."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from foretell.base.arrays import Bools
from foretell.base.errors import ForetellError
from foretell.base.progress import notice
from foretell.data.events import NAMES
from foretell.data.reading import as_name, as_names
from foretell.data.rows import UNKNOWN, Rows, Side
from foretell.forecaster.changes import Change, Plan
from foretell.forecaster.fitted import FittedModel
from foretell.forecaster.fitting import refitted
from foretell.forecaster.queries import as_series
from foretell.forecaster.store import EventStore

M = TypeVar("M", bound=FittedModel)


def carried_out(model: M, plan: Plan) -> M:
    """The model after a plan that removes events. Its weights and ids stay."""
    gone = np.zeros(len(model.store.history), bool)
    gone[plan.removed] = True
    store = model.store.without(gone, plan.unvalidated)
    if plan.withdrawn is not None:
        store.denials = store.denials.without(plan.withdrawn)
    store.append(plan.added, plan.until)
    return _with_store(model, store)


def renamed(model: M, names: Mapping[Any, Any], side: Side | None) -> tuple[M, Change]:
    """All names change at once, so two can change places."""
    if not isinstance(names, Mapping):
        raise ForetellError('rename takes a mapping such as {"old name": "new name"}.', "names")
    old = model.store
    pairs = []
    for before, after in names.items():
        if (name := as_name(after)) is None:
            raise ForetellError(f"The new name for {before!r} is empty.", "names")
        if old.holders(as_name(before), side) or not old.holders(name, side):  # otherwise it has been done before
            pairs.append((*old.locate(as_name(before), side, "names"), name))
    store = old.copy()
    labels = [store.vocabulary(where)[0].labels.get(which) for where, which, _ in pairs]
    store.relations.erase(which for where, which, _ in pairs if where == "relation")
    store.entities.erase(which for where, which, _ in pairs if where != "relation")
    entities, relations = (np.arange(len(each), dtype=np.int32) for each in (store.entities, store.relations))
    for (where, which, name), label in zip(pairs, labels, strict=True):
        vocabulary, kind = store.vocabulary(where)
        if (target := vocabulary.find(name, kind)) == UNKNOWN:
            vocabulary.rename(which, name)
        else:
            (relations if where == "relation" else entities)[which] = target
            name = vocabulary.names[target]
        if label is not None:
            vocabulary.label(name, kind, label)
    store.merge(entities, relations)
    # What was learned about a name now belongs to the one that it merged with, which `forget` has to know.
    learned = max(model.training.entities, int(entities[: model.training.entities].max(initial=0)) + 1)
    changed = _naming(old.history.rows, [(where, which) for where, which, _ in pairs])
    revised = replace(_with_store(model, store), training=replace(model.training, entities=learned))
    return revised, Change(renamed=int(changed.sum()))


def forgotten(model: M, names: Any, side: Side | None) -> tuple[M, Change]:
    """Without the names, their events, and all that was learned from them.

    Shared weights hold traces of every event that they were fitted on, so the only sure way is to fit them again.
    """
    old = model.store
    found = [old.locate(name, side, "names") for name in as_names(as_series("names", names)).to_list()]
    if not found:
        raise ForetellError("Give at least one name to forget.", "names")
    vocabularies = [(old.vocabulary(where)[0], which) for where, which in found]
    words = [word for each, which in vocabularies for word in (each.names[which], each.labels.get(which)) if word]
    gone = _naming(old.history.rows, found)
    store = old.without(gone, old.validation and _naming(old.validation.rows, found))
    store.denials = old.denials.only(~_naming(old.denials.rows, found))
    store.blank(words)
    revised = _with_store(model, store)
    if any(where == "relation" or which < model.training.entities for where, which in found):
        revised = _refitted_without(revised)
    else:
        store.erase_unused(model.training.entities)
    if any(word in repr(model.metadata) for word in words if len(word) > 3):
        notice("The model's metadata mentions a forgotten name. It is your own, and was left as it is.")
    return replace(revised, forgotten=(*model.forgotten, *words)), Change(removed=int(gone.sum()))


def _refitted_without(model: M) -> M:
    notice("The weights were fitted on events of what is to be forgotten, so they are being fitted again.")
    try:
        return refitted(model, strict=False)
    except BaseException as error:
        notice("The fit did not end, so nothing was forgotten: the model still has every name.")
        if isinstance(error, ForetellError):
            raise ForetellError(f"Nothing was forgotten, because the fit without the names failed. {error}") from error
        raise


def _naming(rows: Rows, names: list[tuple[Side, int]]) -> Bools:
    """Which rows have any of the names."""
    ids = {side: [which for where, which in names if (where == "relation") == (side == "relation")] for side in NAMES}
    return np.any([np.isin(getattr(rows, side), wanted) for side, wanted in ids.items()], axis=0)


def _with_store(model: M, store: EventStore) -> M:
    history = store.history
    if not len(history) or (history.kind == "facts") != (model.store.history.kind == "facts"):
        raise ForetellError("That would leave the model without events. Fit a new one instead.")
    store.sort()
    parts = {name: getattr(part, "revised", lambda part=part: part)() for name, part in model.parts.items()}
    return replace(model, store=store, parts=parts)
