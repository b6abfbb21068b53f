"""What a table of events holds, at a glance."""

from dataclasses import dataclass

import polars as pl

from foretell.data.events import NAMES, Events
from foretell.data.reading.conventions import are_separate
from foretell.data.reading.numbers import NO_VALUE
from foretell.data.reading.times import likely_unit

BUSIEST = 5
TWINS = 10

_MOST_COMPARED = 200_000  # names, among which slips of the keyboard are looked for


@dataclass(frozen=True)
class Summary:
    figures: dict[str, object]
    """Counts and the time span. Those that do not apply are left out."""
    busiest: pl.DataFrame
    """`role`, `name`, `label` and `rows`, for the most frequent names of each role."""
    hints: tuple[str, ...]
    """Options that the data seems to call for."""


def summarize(events: Events) -> Summary:
    table = events.table.with_columns(pl.col(NAMES).cast(pl.Categorical))
    counts = {role: table[role].drop_nulls().value_counts(name="rows") for role in NAMES}
    subjects, relations, objects = (counts[role][role].cast(pl.String) for role in NAMES)
    shared = int(subjects.is_in(objects.implode()).sum())
    figures: dict[str, object] = {
        "rows": len(events),
        "facts": table["time"].null_count(),
        "entities": len(subjects) + len(objects) - (0 if events.layout.bipartite else shared),
        "subjects": len(subjects),
        "objects": len(objects),
        "on_both_sides": shared,
        "relations": counts["relation"].height,
        **_repeats(table, events.layout.undirected),
    }
    if "set" in table:
        figures["sets"] = table.drop_nulls("set").select("subject", "set").n_unique()
    if "label" in table:
        figures["false"] = int((~table["label"]).sum())
    if events.timed:
        times = table["time"].drop_nulls()
        figures |= {"first": times.min(), "last": times.max(), "distinct_times": times.n_unique()}
    return Summary(
        figures,
        _busiest(counts, events.labels),
        tuple(_hints(events, pl.concat([subjects, objects]), relations, shared)),
    )


def examples(events: Events) -> list[str]:
    """The first, the middle and the last row in words, in which a wrong mapping is plain to see."""
    labels = {} if events.labels is None else {row[:2]: row[2] for row in events.labels["role", "name", "label"].rows()}
    lines = []
    for row in events.table[sorted({0, len(events) // 2, len(events) - 1})].iter_rows(named=True):
        subject, relation, target = (labels.get((role, row[role]), row[role]) for role in NAMES)
        verb = f"“{relation}”" if relation else "→" if target else "has an event" if subject else "An event"
        when = (
            "" if row["time"] is None else f" {'on' if events.table['time'].dtype == pl.Date else 'at'} {row['time']}"
        )
        lines.append(" ".join(filter(None, (subject, verb, target))) + when)
    return lines


def _repeats(table: pl.DataFrame, undirected: bool) -> dict[str, object]:
    """Duplicates equal an earlier row, time included. Repeats are events whose triple had an earlier time."""
    subject, relation, target = (pl.col(role).to_physical() for role in NAMES)
    if undirected:
        subject, target = pl.min_horizontal(subject, target), pl.max_horizontal(subject, target)
    keys = table.select("time", subject=subject, relation=relation.fill_null(0), object=target)
    if table["time"].dtype == pl.Null:
        return {"duplicates": keys.height - keys.drop("time").n_unique()}
    later = keys.drop_nulls("time").select((pl.col("time") > pl.col("time").min().over(NAMES)).mean())
    return {"duplicates": keys.height - keys.n_unique(), "repeat_share": later.item()}


def _busiest(counts: dict[str, pl.DataFrame], labels: pl.DataFrame | None) -> pl.DataFrame:
    busiest = pl.concat(
        frame.select(role=pl.lit(role), name=pl.col(role).cast(pl.String), rows="rows")
        .sort("rows", "name", descending=[True, False])
        .head(BUSIEST)
        for role, frame in counts.items()
    )
    if labels is None:
        return busiest
    return busiest.join(labels, ["role", "name"], "left", maintain_order="left").select("role", "name", "label", "rows")


def _near_twins(names: pl.Series) -> list[str]:
    """Names that differ only in case, accents or punctuation, or by a letter that was added or swapped."""
    bare = pl.col("name").str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\x{300}-\x{36f}]|\.$", "")
    folded = bare.str.replace_all(r"(\p{L})[-_.,'’ ]+", "${1} ").str.strip_chars()
    frame = names.to_frame("name").filter(pl.col("name").str.contains(r"\p{L}")).with_columns(text=folded)
    pairs = frame.with_columns(other=pl.col("name").shift().over("text")).drop_nulls().select("other", "name")
    worded = frame.filter(~pl.col("text").str.contains(r"\d"), pl.col("text").str.len_chars() < 80).unique("text")
    if worded.height <= _MOST_COMPARED:
        text, at = pl.col("text"), pl.col("at")
        head, tail = text.str.head(at), text.str.slice(at)
        word = head.str.extract(r"(\p{L}*)$").str.len_chars() + tail.str.extract(r"^(\p{L}*)").str.len_chars()
        slips = worded.with_columns(at=pl.int_ranges(text.str.len_chars())).explode("at")
        for changed in (tail.str.slice(1), tail.str.slice(1, 1) + tail.str.head(1) + tail.str.slice(2)):
            found = slips.with_columns(slip=head + changed).filter(pl.col("slip") != text)
            found = found.join(worded.select(slip="text", other="name"), "slip").filter(word > 5)
            pairs = pl.concat([pairs, found.select("other", "name")])
    twins = sorted({tuple(sorted(pair)) for pair in pairs.iter_rows()})
    listed = "; ".join(f"{first!r} and {second!r}" for first, second in twins[:TWINS])
    more = f"; and {len(twins) - TWINS:,} more" * (len(twins) > TWINS)
    return [f"These may be two spellings of one name: {listed}{more}."] * bool(twins)


def _far_times(table: pl.DataFrame) -> list[str]:
    """Times that lie further from the middle four fifths of all times than five times their span."""
    times = table["time"].drop_nulls().to_physical().unique().sort()
    if len(times) < 10:
        return []
    low, high = float(times[len(times) // 10]), float(times[-1 - len(times) // 10])
    far = table.filter(~pl.col("time").to_physical().is_between(low - 5 * (high - low), high + 5 * (high - low)))
    if far.is_empty():
        return []
    return [f"Row {far['row'][0]} has the time {far['time'][0]}, far from the others. Such rows: {far.height:,}."]


def _hints(events: Events, names: pl.Series, relations: pl.Series, shared: int) -> list[str]:
    hints = []
    if len(placeholders := names.filter(names.is_in([*NO_VALUE, "?"])).sort()):
        hints.append(f"{placeholders[0]!r} is read as a name. If it means an empty cell, pass it to --missing.")
    ends = events.options.get("subject"), events.options.get("object")
    if not (events.layout.bipartite or events.layout.undirected):
        if are_separate(*ends):
            hints.append(f"{ends[0]!r} and {ends[1]!r} look like separate kinds. If they are, pass --bipartite.")
        elif (
            shared and not events.options.get("preset") and relations.is_empty() and names.str.contains(r"^\d+$").all()
        ):
            hints.append(
                f"{shared:,} numbers are both a subject and an object, and each is read as one thing. "
                "If user 1 and item 1 differ, pass --bipartite."
            )
    hints += _far_times(events.table) if events.timed else []
    for spellings in (names, relations):
        hints += _near_twins(spellings.unique().sort())
    if unit := likely_unit(events.table["time"]):
        kind = "serial dates" if unit == "excel" else "epoch times"
        hints.append(f"Times are plain numbers. If they are {kind}, pass --unit {unit} to ask in dates.")
    return hints
