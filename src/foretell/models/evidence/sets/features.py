"""The features of each candidate item."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from foretell.base.arrays import Array, Floats, Ints, among, paired, parted
from foretell.graph.calendar import local_days
from foretell.learning.odds import logit
from foretell.models.evidence.sets import candidates as c
from foretell.models.evidence.sets import order
from foretell.models.evidence.sets.context import OTHERS, SPECIAL, UNSEEN, ItemBatch, SetContext
from foretell.models.evidence.sets.schema import FAST_SCALES, features_for
from foretell.models.evidence.sets.tables import TRAITS
from foretell.models.evidence.sets.traffic import traffic
from foretell.tasks.next_set.popularity import popularity

PATTERNS = SPECIAL + 2**c.PATTERN_SETS

Columns = dict[str, Floats]

_LINK_GAINS = {  # the head reads log(1 + gain · sum), or without a gain the sum's root
    **dict.fromkeys(("from_last", "from_recent", "from_all", "from_given", "squares_given"), 1000),
    **{"strongest": 100, "strongest_last": 0, "strongest_given": 0},
}


class ItemEvidence(NamedTuple):
    """What the head reads about C candidates of Q queries."""

    features: Floats
    """[Q, C, F]."""
    pattern: Ints
    """[Q, C] a token, from 1 to PATTERNS: which of the last few sets held the item."""
    prior: Floats
    """[Q, C] the logit without a head, from plain smoothed counts."""


def item_evidence(context: SetContext, batch: ItemBatch, unlisted: Floats) -> ItemEvidence:
    tables, profile = context.tables, context.tables.profile
    schema = features_for(profile)
    sums = np.ascontiguousarray(np.moveaxis(batch.sums[batch.rows], 2, 0))
    length = context.own.lengths[:, None]
    # What each decayed count would be for an item that was in every set.
    full = [(length if decay == 1 else (1 - decay**length) / (1 - decay)).astype(np.float32) for decay in c.DECAYS]
    share = tables.catalogue.weight(context.segments, batch.items)
    share[:, OTHERS] = unlisted
    habit = np.float32(profile.habit)
    chance = (sums[c.RECENT] + np.minimum(share, 0.9) + 1e-4) / (habit * full[1] + 1)
    chance = np.minimum(np.where(sums[c.COUNT] > 0, habit * chance, chance), 0.999)
    features = {
        **_habits(context, sums, full),
        "prior": logit(chance),
        **_links(sums, schema.names),
        "relation_popularity": np.log((share + 1e-5) / (1 - np.minimum(share, 0.95))),
        **_popularity(context, batch.items),
        **{name: values[:, None] for name, values in (_subject(context) | _timing(context) | _given(context)).items()},
        **(_received(context, batch.items) if profile.replies else {}),
    }
    if profile.small_sets:
        waited = (context.queries.time - context.last) * profile.shared_clock
        counts = tables.successors.counts(context.own, context.segments, waited, batch.items, context.history.entities)
        chances = order.chances(counts, chance)
        names, chance = (*order.ORDERS, "wait"), chances[-1]
        for name, estimate, cases in zip(
            names, chances, [*counts[order.CASES], counts[order.LATE_CASES, 0]], strict=True
        ):
            features |= {f"after_{name}": _odds(estimate), f"cases_{name}": np.log1p(cases[:, :1])}
        if profile.process:
            features |= _lately(context, batch.items, chances[0])
    if profile.tastes:  # the regression has counted the subject's own items, so it would flatter them
        features["taste"] = np.arcsinh(tables.tastes.scores(context.overall, batch.items)) * (
            sums[c.ANY_SLOW, ..., None] == 0
        )
    implied = sums[c.STRONGEST_GIVEN + c.IMPLIES]
    features["implies_odds"] = _odds(implied + share / 20) * (context.kinds > 0)[:, None]
    prior = _odds(np.maximum(chance, implied))
    prior[:, OTHERS] = np.log(unlisted / (habit * full[1][:, 0] + 1) + 1e-3)
    prior[:, UNSEEN] = -3
    features["prior"][:, :SPECIAL] = prior[:, :SPECIAL]
    pattern = sums[c.PATTERN].astype(np.uint16) + 1 + SPECIAL
    pattern[:, :SPECIAL] = 1 + np.arange(SPECIAL)
    return ItemEvidence(schema.matrix(features, prior.shape), pattern, prior)


def _odds(chances: Floats) -> Floats:
    """Log-odds that stay within ±9."""
    return np.log((chances + np.float32(1e-4)) / (np.maximum(1 - chances, 0) + np.float32(1e-4)))


def _habits(context: SetContext, sums: Floats, full: list[Floats]) -> Columns:
    count, latest, first = sums[c.COUNT], sums[c.LATEST], sums[c.FIRST]
    shares = np.sqrt(sums[c.DECAYED :][: len(full)] / (np.stack(full) + 0.5))
    found = {
        "decayed_share": shares.transpose(1, 2, 0),
        "count": np.log1p(count),
        "had_it": count > 0,
        "small_sets": np.sqrt(sums[c.SMALL_SETS]),
        "repeats": np.log1p(sums[c.REPEATS]),
        "latest": np.log1p(latest),
        "previous": np.log1p(sums[c.PREVIOUS]),
        "first": np.log1p(first),
        "share_since_first": count / (first + 1),
        "any_relation_fast": np.sqrt(sums[c.ANY_FAST]),
        "any_relation_slow": np.log1p(sums[c.ANY_SLOW]),
    }
    if context.population is not None:
        base, times = context.own.bounds[:-1, None] - 1, np.append(context.own.last, 0)
        waited, known = (
            np.where(age > 0, context.now[:, None] - times[base + age.astype(np.int64)], 0).astype(np.float32)
            for age in (latest, first)
        )
        usual = np.maximum(known - waited, 0) / np.maximum(count - 1, 1)
        found |= {"time_since": np.log1p(waited), "usual_gap": np.log1p(usual)}
    return found


def _links(sums: Floats, wanted: Collection[str]) -> Columns:
    found = {
        "follows_certainty": -np.log(1.01 - np.minimum(sums[c.STRONGEST_LAST + c.FOLLOWS], 1)),
        "implies_all_given": sums[c.ALL_GIVEN + c.IMPLIES],
    }
    for place, table in enumerate(c.LINK_TABLES):
        for name, gain in _LINK_GAINS.items():
            if f"{table}_{name}" in wanted:
                values = sums[c.SUMS.column(name) + place]
                found[f"{table}_{name}"] = np.log1p(values * gain) if gain else np.sqrt(values)
    return found


def _popularity(context: SetContext, items: Ints) -> Columns:
    traits = context.tables.traits[context.tables.places(items)]
    found = {f"item_{name}": traits[..., column] for column, name in enumerate(TRAITS)}
    if (queries := context.population) is not None:
        index, floor = context.history.index, np.float32(1e-5)
        shares = np.log(popularity(index, queries, items) + floor)
        found |= {"current_popularity": shares[..., :FAST_SCALES], "lasting_popularity": shares[..., FAST_SCALES:]}
        if context.tables.profile.tastes:
            then = queries._replace(time=np.minimum(context.last + 1, queries.time))
            found["popularity_at_last_set"] = np.log(popularity(index, then, items)[..., 1:] + floor)
    return found


def _lately(context: SetContext, items: Ints, usual: Floats) -> Columns:
    """How far the latest cases of the last step depart from the `usual` chances after it."""
    queries = context.queries if context.population is None else context.population
    hits, cases, spans = traffic(context.history.index, context.sequences, queries, context.step(0), items)
    lifts = _odds((hits + 2 * usual[..., None]) / (cases[:, None] + 2)) - _odds(usual)[..., None]
    found = {"lately_cases": np.log1p(cases[:, 1:]), "traffic": np.log1p(np.maximum(spans, 0))[:, None]}
    return found | {"lately_fast": lifts[..., 0], "lately_slow": lifts[..., 1]}


def _received(context: SetContext, items: Ints) -> Columns:
    """The events that the subject has had from each item."""
    senders, times = context.senders
    rank, ago = np.arange(senders.shape[1]), context.queries.time[:, None] - times
    weights = {
        "received_fast": 0.5**rank,
        "received_slow": 0.9**rank,
        "received_since": times >= context.last[:, None],
        "received_lately": np.exp(-np.minimum(ago / context.history.scales[1], 30)),
    }
    matches = ((items[:, :, None] == senders[:, None]) & (senders >= 0)[:, None]).astype(np.float32)
    each = np.stack([np.broadcast_to(weight, senders.shape) for weight in weights.values()], dtype=np.float32)
    return dict(zip(weights, np.sqrt(np.vecdot(matches, each[:, :, None])), strict=True))


def _subject(context: SetContext) -> Columns:
    """[Q] each. "last" is a mean over the last set, and "recent" over all sets with decaying weights."""
    own, size, tables = context.own, context.queries.size, context.tables
    query, sizes, holder = own.query, own.sizes, own.holder
    weights = {"last": own.age == 0, "recent": c.DECAYS[1] ** own.age}

    def mean(values: Array, weights: Floats) -> Floats:
        return np.bincount(query, values * weights, size) / (np.bincount(query, weights, size) + 1e-9)

    traits = tables.traits[tables.places(own.items)]
    keys = np.sort(paired(query[holder], own.items))
    distinct = np.bincount(parted(keys[np.diff(keys, prepend=-1) != 0])[0], minlength=size)
    had = among(paired(np.arange(size)[:, None], context.given), keys)
    found = {
        "sets": np.log1p(own.lengths),
        "distinct_items": np.log1p(distinct),
        "variety": (distinct + 1) / (np.bincount(query, sizes, size) + 1),
        "given_had": had.sum(axis=1) / np.maximum((context.given >= 0).sum(axis=1), 1),
        **{f"{name}_size": np.log1p(mean(sizes, weight)) for name, weight in weights.items()},
    }
    for trait in ("share", "lateness"):
        by_set = np.bincount(holder, traits[:, TRAITS.index(trait)], len(sizes)) / sizes
        found |= {f"{name}_{trait}": mean(by_set, weight) for name, weight in weights.items()}
    if context.population is not None:
        since = context.now[query] - own.last
        found["time_since_last_set"] = np.log1p(mean(since, weights["last"]))
        found["time_since_recent_sets"] = np.log1p(mean(since, weights["recent"]))
    if tables.profile.related:
        found["relation_given"] = context.queries.relation >= 0
        found["sets_of_any_relation"] = np.log1p(context.overall.lengths)
        latest = [np.append(sets.last, 0)[sets.bounds[:-1]] * (sets.lengths > 0) for sets in (context.overall, own)]
        found["later_set_of_another_relation"] = latest[0] > latest[1]
    return found


def _timing(context: SetContext) -> Columns:
    """[Q] each: the gaps between the last sets and since the first. [Q, 4]: the time of day and week, on circles."""
    if context.population is None:
        return {}
    own, last = context.own, context.last
    second = context.back(own.last, 1, last)
    first = np.where(own.lengths > 0, np.append(own.last, 0)[own.bounds[1:] - 1], last)
    gaps = {"last_gap": last - second, "gap_before": second - context.back(own.last, 2, second), "age": last - first}
    found = {name: np.log1p(gap) for name, gap in gaps.items()}
    profile = context.tables.profile
    for name in gaps if profile.process else ():  # a ramp for each stretch lets the head tell 5 days from 7
        knots = np.log1p(profile.ages if name == "age" else profile.gaps)
        found[f"{name}_ramps"] = np.clip((found[name][:, None] - knots[:-1]) / (np.diff(knots) + 1e-6), 0, 1)
    if (calendar := context.history.calendar) is not None:
        for name, ticks in (("calendar_now", context.moments), ("calendar_of_last_set", last)):
            days = local_days(calendar, ticks)[:, None]
            # Where a tick is a day or more, the hour is the same for all events, and only rounding would vary.
            angles = 2 * np.pi * np.hstack([days % 1 * (calendar.day > 1), days % 7 / 7 * (calendar.day > 1 / 7)])
            found[name] = np.hstack([np.sin(angles), np.cos(angles)])
    return found


def _given(context: SetContext) -> Columns:
    """[Q] each: how many items the set is known to hold, and how common they are."""
    real, tables = context.given >= 0, context.tables
    shares = tables.traits[tables.places(context.given), TRAITS.index("share")] * real
    count = real.sum(axis=1)
    return {"given": np.log1p(count), "given_share": shares.sum(axis=1, dtype=np.float64) / np.maximum(count, 1)}
