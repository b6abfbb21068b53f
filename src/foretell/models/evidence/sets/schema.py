"""The features of a candidate item, by name, and which of them each kind of data has."""

from functools import cache

from foretell.graph.chains import SCALES
from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.models.evidence.sets import tastes, traffic
from foretell.models.evidence.sets.candidates import DECAYS
from foretell.models.evidence.sets.order import ORDERS
from foretell.models.evidence.sets.profile import RAMPS, SetProfile
from foretell.models.evidence.sets.tables import TRAITS

FAST_SCALES = 2

_PER_TABLE = ("from_last", "from_recent", "from_all", "strongest_last", "strongest")
_PER_GIVEN = ("from_given", "squares_given", "strongest_given")


def _named(kind: str, *names: str) -> tuple[Feature, ...]:
    return tuple(Feature(name, kind) for name in names)


def _links(table: str, sums: tuple[str, ...] = _PER_TABLE) -> tuple[Feature, ...]:
    return _named("link", *(f"{table}_{name}" for name in sums))


_GROUPS = {
    "all": (
        Feature("decayed_share", "habit", (RAW,) * len(DECAYS)),
        *_named("habit", "count", "had_it", "repeats", "latest", "previous", "first", "share_since_first", "prior"),
        *_named("popularity", "relation_popularity", "item_share"),
        *_named("subject", "sets", "distinct_items", "variety"),
    ),
    # A process has so few items that their statistics would only tell the head the date, for it to learn by heart.
    "catalogue": (
        *_links("follows", (*_PER_TABLE, "certainty")),
        *_links("alike"),
        *_named("popularity", *(f"item_{name}" for name in TRAITS if name != "share")),
        *_named("subject", "last_share", "recent_share", "last_lateness", "recent_lateness"),
    ),
    "several items": (
        *_named("habit", "small_sets"),
        *_named("subject", "last_size", "recent_size", "given", "given_share", "given_had"),
        *_links("together", _PER_TABLE + _PER_GIVEN),
        *_links("alike", _PER_GIVEN),
        *_links("implies", ("from_given", "all_given", "odds")),
    ),
    "small sets": _named("order", *(f"after_{order}" for order in (*ORDERS, "wait"))),
    "small sets from a catalogue": (*_links("near"), *_named("order", *(f"cases_{n}" for n in (*ORDERS, "wait")))),
    "shared clock": (
        *_named("habit", "time_since", "usual_gap"),
        Feature("current_popularity", "popularity", (RAW,) * FAST_SCALES),
        *_named("subject", "time_since_last_set", "time_since_recent_sets", "last_gap", "gap_before", "age"),
    ),
    "timed catalogue": (Feature("lasting_popularity", "popularity", (RAW,) * (SCALES + 1 - FAST_SCALES)),),
    "process": (
        *_named("order", "lately_fast", "lately_slow", "lately_cases"),
        Feature("traffic", "subject", (RAW,) * len(traffic.DEPTHS)),
        *(Feature(f"{name}_ramps", "subject", (RAW,) * RAMPS) for name in ("last_gap", "gap_before", "age")),
    ),
    "tastes": (Feature("taste", "link", (RAW,) * len(tastes.DECAYS)),),
    "timed tastes": (Feature("popularity_at_last_set", "popularity", (RAW,) * SCALES),),
    "dated": (Feature("calendar_now", "subject", (RAW,) * 4), Feature("calendar_of_last_set", "subject", (RAW,) * 4)),
    "replies": _named("received", "received_fast", "received_slow", "received_since", "received_lately"),
    "related": (
        *_named("habit", "any_relation_fast", "any_relation_slow"),
        *_named("subject", "relation_given", "sets_of_any_relation", "later_set_of_another_relation"),
    ),
}

FEATURES = FeatureSchema(*(feature for group in _GROUPS.values() for feature in group))
"""Every feature, already on the scale that the head reads. A head has those of `features_for`."""

RISING = (
    *("prior", "relation_popularity", "item_share", "follows_strongest_last", "follows_certainty", "received_since"),
    *("implies_odds", "implies_all_given"),
    *(f"after_{order}" for order in (*ORDERS, "wait")),
    *(f"together_{name}" for name in _PER_GIVEN),
)
LINEAR = (*RISING, "had_it", "given")
"""The features of the logistic regression that the head corrects. Those in RISING cannot lower a chance."""


def features_for(profile: SetProfile) -> FeatureSchema:
    """The features that such data has."""
    present = {
        "several items": profile.largest > 1,
        "small sets": profile.small_sets,
        "shared clock": profile.shared_clock,
        "catalogue": not profile.process,
        "small sets from a catalogue": profile.small_sets and not profile.process,
        "timed catalogue": profile.shared_clock and not profile.process,
        "process": profile.process,
        "tastes": profile.tastes,
        "timed tastes": profile.shared_clock and profile.tastes,
        "dated": profile.dated,
        "replies": profile.replies,
        "related": profile.related,
    }
    return _schema(tuple(name for name in _GROUPS if present.get(name, True)))


@cache
def _schema(groups: tuple[str, ...]) -> FeatureSchema:
    return FeatureSchema(*(feature for name in groups for feature in _GROUPS[name]))
