"""What kind of sets a history has. The profile says which evidence is gathered, and is the same for every fold."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foretell.base.arrays import Floats, Ints, paired
from foretell.data.rows import OPEN
from foretell.graph.history import History
from foretell.graph.sets import participants
from foretell.tasks.next_set.examples import SMALL_SETS, SetCorpus, SetExamples

RAMPS = 6

_GIANT = 20  # times what three subjects in four stay within
_LEAST_GIANT_SET = 100  # items
_FEW_ITEMS = 48
_STEPS = 1.2  # items in a set, on average
_SINGLE_ITEMS = 1.02
_LONG_WAIT = 0.9  # a quantile of the waits between sets
_ENDING_ITEMS, _ENDING_SHARE = 50, 0.15


@dataclass(frozen=True)
class SetProfile:
    shared_clock: bool
    dated: bool
    """Whether times have hours and weekdays."""
    related: bool
    """Whether there are several relations."""
    two_kinds: bool
    """Whether items are hardly ever subjects too, as with cases and steps, or customers and products."""
    replies: bool
    """Whether a subject also receives events from its items."""
    loops: bool
    """Whether anyone has been in their own set."""
    by_age: bool
    """Whether the forecast follows the subjects' last sets most: they stand for the present where no clock does."""
    items: int
    mean_size: float
    largest: int
    """The most items in one set."""
    habit: float
    """The weight of a subject's own items before the head, from 1 down to nearly 0 where nothing repeats."""
    long_wait: float
    """In ticks. Few sets come later than this after the one before, so the head takes a longer wait as this long."""
    gaps: Floats
    """[RAMPS + 1] evenly spaced quantiles of those waits."""
    ages: Floats
    """And of the times from a subject's first set to a later one."""

    @classmethod
    def of(cls, history: History, corpus: SetCorpus) -> Self:
        whole = corpus.examples.take(corpus.examples.queries.relation == OPEN)
        example, items = whole.pairs()
        subjects, shared_clock = whole.queries.subject[example], history.kind != "sequences"
        two_kinds = bool(np.isin(items, corpus.owners.subject).mean() < 0.02)
        repeats = len(items) - len(np.unique(paired(subjects, items)))
        later = whole.take(whole.previous > -np.inf)
        waits = np.append(np.maximum(later.queries.time - later.previous, 0), 1)
        ages = whole.queries.time - participants(history).subjects.first_seen[whole.queries.subject]
        levels = np.linspace(0, 1, RAMPS + 1)
        return cls(
            shared_clock,
            dated=shared_clock and history.calendar is not None,
            related=corpus.sequences.by_relation,
            two_kinds=two_kinds,
            replies=shared_clock and not two_kinds and not history.layout.undirected,
            loops=bool(np.any(subjects == items)),
            by_age=not shared_clock and not _has_endings(whole),
            items=len(np.unique(items)),
            mean_size=float(whole.sizes.mean()),
            largest=int(whole.sizes.max()),
            habit=min(5 * (repeats + 0.2) / (float(later.sizes.sum()) + 1), 1.0),
            long_wait=max(float(np.quantile(waits, _LONG_WAIT)), 1.0),
            gaps=np.quantile(waits, levels),
            ages=np.quantile(np.append(ages[ages > 0], 1), levels),
        )

    @property
    def small_sets(self) -> bool:
        """Whether sets are more like steps than like baskets, so that their exact order matters."""
        return self.mean_size < SMALL_SETS

    @property
    def process(self) -> bool:
        """Whether subjects take timed steps, of a few kinds."""
        return self.shared_clock and self.mean_size < _STEPS and self.items <= _FEW_ITEMS

    @property
    def tastes(self) -> bool:
        """Whether subjects pick a few items at a time from a catalogue."""
        return self.item_streams and self.small_sets and self.items > _FEW_ITEMS

    @property
    def interrupted(self) -> bool:
        """Whether a subject can have events between two of the sets that a query asks about."""
        return self.replies or (self.shared_clock and self.related)

    @property
    def item_streams(self) -> bool:
        """Whether the data is more a stream of items for each subject than a graph whose ends act on each other."""
        return not self.shared_clock or self.two_kinds or self.mean_size < _SINGLE_ITEMS


def without_giants(corpus: SetCorpus, rng: np.random.Generator) -> SetCorpus:
    """The corpus without the subjects that have huge sets, and with only some examples of one that has most sets.

    Either would otherwise set the popularity, the links and the head's level for everyone else.
    """
    examples = corpus.examples
    subjects, whole = examples.queries.subject, examples.queries.relation == OPEN
    counts = np.bincount(subjects[whole])
    means = np.bincount(subjects[whole], examples.sizes[whole])[counts > 0] / counts[counts > 0]
    giants = np.unique(subjects[examples.sizes > max(_GIANT * _upper_quartile(means), _LEAST_GIANT_SET)])
    kept = ~np.isin(subjects, giants)
    if 2 * len(giants) > len(means) or not np.any(examples.previous[kept & whole] > -np.inf):
        kept, giants = np.ones_like(kept), giants[:0]
    kept &= rng.random(examples.size) < evenness(counts)[subjects]
    owners = corpus.owners.take(~np.isin(corpus.owners.subject, giants))
    return replace(corpus, owners=owners, examples=examples.take(kept))


def evenness(counts: Ints) -> Floats:
    """A weight for each subject's sets, from their number. It is 1, but for a subject that would outweigh the rest."""
    if not counts.any():
        return np.ones(len(counts))
    most = max(_GIANT * _upper_quartile(counts[counts > 0]), (counts.sum() - counts.max()) / 10)
    return most / np.maximum(counts, most)


def _upper_quartile(values: Floats | Ints) -> float:
    return float(np.quantile(values, 0.75, method="lower"))


def _has_endings(examples: SetExamples) -> bool:
    """Whether last sets have items of their own, as a case's closing steps are."""
    example, items = examples.pairs()
    last = examples.age[example] == 0
    size = items.max() + 1
    final, earlier = (np.bincount(items[which], minlength=size) / max(which.sum(), 1) for which in (last, ~last))
    return bool(np.maximum(final - earlier, 0)[np.argsort(-final)[:_ENDING_ITEMS]].sum() > _ENDING_SHARE)
