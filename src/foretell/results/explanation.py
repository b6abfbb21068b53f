"""`Explanation`: the reasons for one forecast, as tables, text and a page."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from markupsafe import Markup
from rich.console import RenderableType

from foretell.results import text
from foretell.results.network import Edge, Node, draw_network
from foretell.results.page import Page, render

_LISTED = 10  # events and paths in the text
_DRAWN_PATHS = 6
_DRAWN_EVENTS = 3  # besides those on the drawn paths


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Page):
    title: str
    subject: str
    relation: str
    object: str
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
        ends = "" if self.until is None else f" The evidence is the events before {text.cell(self.until, 'time')}."
        return f"{sentence[0].upper()}{sentence[1:]}{ends}"

    @property
    def key(self) -> str:
        """How to read the weights."""
        return (
            f"The chance would be {text.percent(self.baseline)} {self.baseline_meaning}. "
            "The weights add up to the rest: +0.7 doubles the odds, and -0.7 halves them."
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
        return render("explanation.html", title=self.title, explanation=self, **values)

    def _shown_events(self) -> pl.DataFrame:
        """With labels in place of codes, and without columns that say nothing."""
        events = text.with_labels(self.events)
        empty = [name for name in events.columns if events[name].is_null().all()]
        single = ["file"] if "file" in events and events["file"].n_unique() == 1 else []
        return events.drop(*{*empty, *single})

    def _network(self) -> Markup:
        """Paths run from the subject, on the left, to the object."""
        events = self._shown_events().rows(named=True)
        paths = self.paths["events"].head(_DRAWN_PATHS).to_list()
        direct = [
            row
            for row, event in enumerate(events)
            if {event["subject"], event["object"]} == {self.subject, self.object}
        ]
        last = max([2, *map(len, paths)])
        columns = {self.object: last, self.subject: 0}
        for path in paths:
            for step, row in enumerate(path):
                for end in ("subject", "object"):
                    columns.setdefault(events[row][end], min(step + 1, last - 1))
        drawn = dict.fromkeys(
            [*direct[:_DRAWN_EVENTS], *(row for path in paths for row in path)]
            or range(min(_DRAWN_EVENTS, len(events)))
        )
        edges = [
            Edge(
                self.subject, self.object, f"{self.relation.strip('“”')}? {text.percent(self.probability)}", 0, (), True
            )
        ]
        for row in drawn:
            event = events[row]
            for end in ("subject", "object"):
                columns.setdefault(event[end], 1)
            label = ", ".join(
                text.cell(event[name], name) for name in ("relation", "time") if event.get(name) is not None
            )
            edges.append(Edge(event["subject"], event["object"], label, event["weight"], (row,)))
        nodes = [Node(name, name, column, name in (self.subject, self.object)) for name, column in columns.items()]
        return draw_network(nodes, edges, self.title)
