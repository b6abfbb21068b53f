"""`Explanation`: the reasons for one forecast, as tables, text and a page."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import polars as pl
from markupsafe import Markup
from rich.console import RenderableType

from foretell.results import text
from foretell.results.network import Edge, Node, draw_network
from foretell.results.page import Page, render

_ENDS = ("subject", "object")
_LISTED = 10  # events and paths in the text
_DRAWN_PATHS = 6
_DRAWN_EVENTS = 3  # besides those on the drawn paths


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Page):
    title: str
    subject: str | None
    relation: str | None
    object: str | None
    labels: dict[str, str | None]
    """`subject_label` and so on, where the data has labels."""
    bipartite: bool
    """Whether subjects and objects are separate kinds, so that one name may stand for one of each."""
    time: Any
    until: Any
    """Where the evidence ends: only earlier events count. It is `time`, unless the record ends before that."""
    probability: float
    meaning: str
    """What the probability is the chance of."""
    baseline: float
    """The chance from which the reasons lead to `probability`."""
    baseline_meaning: str
    reasons: pl.DataFrame
    """`kind`, `reason` and `weight`, strongest first and "other" last. The weights sum to the change in log-odds."""
    events: pl.DataFrame
    """`subject`, `relation`, `object`, `time`, `row` in the source, and `weight`, strongest first."""
    paths: pl.DataFrame
    """The rules and paths that fired: `path`, `weight`, a rule's `rate`, and their places in `events`."""

    @property
    def summary(self) -> str:
        as_of = "" if self.time is None else f"As of {text.cell(self.time, 'time')}, "
        sentence = f"{as_of}{self.meaning} is {text.percent(self.probability)}."
        ends = "" if self.time is None else " Only earlier events count."
        if self.until != self.time:
            ends = f" Only events before {text.cell(self.until, 'time')} count, because the record ends there."
        return f"{sentence[0].upper()}{sentence[1:]}{ends}"

    @property
    def key(self) -> str:
        """How to read the weights."""
        return (
            f"The chance would be {text.percent(self.baseline)} {self.baseline_meaning}. "
            "The weights lead from there to the forecast: +0.7 doubles the odds, and -0.7 halves them."
        )

    def __rich__(self) -> RenderableType:
        events = self._shown_events()
        more = f", the strongest {_LISTED} of {events.height}" if events.height > _LISTED else ""
        tables = {
            "Reasons": self.reasons.drop("kind"),
            f"Your events behind it{more}": events.head(_LISTED),
            "Rules and paths that fired": self.paths.drop("events").head(_LISTED),
        }
        return text.sections(self.title, [self.summary, self.key], tables)

    def __repr__(self) -> str:
        return text.plain(self)

    def to_html(self) -> str:
        from foretell.results import plots

        events = self._shown_events()
        timed = self.events.drop_nulls("time")
        figure = plots.svg(plots.evidence_over_time(timed, self.time)) if timed.height else None
        numbers = [[row] for row in range(events.height)]
        values = {"events": events, "numbers": numbers, "figure": figure, "network": self._network()}
        return render("explanation.html", title=self.title, source=self.source, explanation=self, **values)

    def _shown_events(self) -> pl.DataFrame:
        """With labels in place of codes, and without columns that say nothing. A file has no folder here."""
        events = text.with_labels(self.events)
        if "file" in events:  # a row's number means nothing without its file
            file = pl.col("file").cast(pl.String).str.replace(r"^.*[/\\]", "")
            events = events.with_columns(file, row=pl.when(file.is_not_null()).then("row"))
        empty = [name for name in events.columns if events[name].is_null().all()]
        single = ["file"] if "file" in events and events["file"].n_unique() == 1 else []
        return events.drop(*{*empty, *single})

    def _network(self) -> Markup | None:
        """Paths run from the subject, on the left, to the object. Events without both ends make no network."""
        events = self.events.rows(named=True)
        if not events or any(event[end] is None for event in events for end in _ENDS):
            return None
        asked, labels = {"subject": self.subject, "relation": self.relation, "object": self.object, **self.labels}, {}

        def nodes_of(row: dict[str, Any]) -> list[Hashable]:
            keys: list[Hashable] = []
            for end in _ENDS:
                keys.append((row[end], end if self.bipartite else None))
                labels[keys[-1]] = row.get(f"{end}_label") or row[end] or "anyone", row[end]
            return keys

        def verb(row: dict[str, Any]) -> str:
            return text.isolated(row.get("relation_label") or row["relation"] or "")

        subject, other = main = nodes_of(asked)
        ends, paths = list(map(nodes_of, events)), self.paths["events"].head(_DRAWN_PATHS).to_list()
        direct = [row for row, both in enumerate(ends) if set(both) == set(main)]
        strongest = [row for row, both in enumerate(ends) if subject in both][:_DRAWN_EVENTS]
        on_paths = [row for path in paths for row in path]
        drawn = dict.fromkeys(
            [*strongest[:1], *direct[:_DRAWN_EVENTS], *(on_paths if direct else on_paths or strongest)]
        )
        last = max([2, *map(len, paths)])
        columns = {other: last, subject: 0}
        for step, row in [*(each for path in paths for each in enumerate(path)), *((0, row) for row in drawn)]:
            for end in ends[row]:
                columns.setdefault(end, min(step + 1, last - 1))

        question = f"{verb(asked)}? " if verb(asked) else ""
        edges = [Edge(subject, other, question + text.percent(self.probability), 0, (), True)]
        for row in drawn:
            event = events[row]
            words = (verb(event), "" if event["time"] is None else text.cell(event["time"], "time"))
            edges.append(Edge(ends[row][0], ends[row][1], ", ".join(filter(None, words)), event["weight"], (row,)))
        namesakes = Counter(labels[node][0] for node in columns)
        nodes = []
        for node, column in columns.items():
            label, name = labels[node]
            shown = (
                f"{text.isolated(label)} ({name})"
                if namesakes[label] > 1 and name not in (label, None)
                else text.isolated(label)
            )
            nodes.append(Node(node, shown, column, node in main))
        return draw_network(nodes, edges, self.title)
