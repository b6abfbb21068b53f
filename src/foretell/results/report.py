"""`Report`: the result of a backtest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl
from rich.console import Group, RenderableType
from rich.text import Text

from foretell.results import text
from foretell.results.page import Page, render

Outcome = Literal["better", "no better", "worse", "too few"]

_PLOTTED_ROWS = 24  # more bars than this say less than their table


class Comparison(NamedTuple):
    """A model beside the best baseline, on the same cases. A higher score is better."""

    model: str
    outcome: Outcome
    baseline: str
    measure: str
    score: float | None
    baseline_score: float | None
    low: float | None
    """With `high`, the 95% interval of the score less the baseline's. None where the cases are too few for one."""
    high: float | None
    cases: int
    unit: str
    """What the cases are, such as "test events"."""

    def __str__(self) -> str:
        if self.model == self.baseline:
            return f"No verdict: {self.model} is the baseline of this backtest. Name a model to compare with it."
        rival = f"the {self.baseline} baseline"
        opening = (
            f"Too few events to tell whether {self.model} is better than {rival}"
            if self.outcome == "too few"
            else f"{self.outcome.capitalize()} than {rival}, the best of the baselines"
        )
        scores = (
            f"{self.model} has {self.measure} {text.cell(self.score)} against {text.cell(self.baseline_score)}, on "
            if self.score is not None
            else "there are "
        )
        gap = "" if self.low is None else f" The difference is between {self.low:+.3f} and {self.high:+.3f} (95%)."
        return f"{opening}: {scores}{self.cases:,} {self.unit}.{gap}"


@dataclass(frozen=True, repr=False, eq=False)
class Report(Page):
    """A verdict, tables by title with the main one first, and the protocol that gave them.

    A metric `x` may come with `x_low` and `x_high`, the ends of its 95% interval.
    """

    title: str
    protocol: tuple[str, ...]
    tables: Mapping[str, pl.DataFrame]
    comparisons: tuple[Comparison, ...]
    """The figures of the verdict, for each model that was asked for."""
    cautions: tuple[str, ...] = ()
    """Sentences that end the verdict: faults that its one measure does not show."""
    data: str = ""
    """What was tested on, in words."""
    definitions: Mapping[str, str] = field(default_factory=dict)
    """The meaning of each measure and baseline in the tables."""

    @property
    def verdict(self) -> str:
        """Whether the model beat the best baseline, in plain words. Each model has a line."""
        return "\n".join([*map(str, self.comparisons), *self.cautions])

    @property
    def scores(self) -> pl.DataFrame:
        """The main table, with a row for each model."""
        return next(iter(self.tables.values()))

    @property
    def heading(self) -> str:
        """The title, with the models and the data."""
        models = ", ".join(comparison.model for comparison in self.comparisons)
        return f"{self.title}: {models}" + (f" on {self.data}" if self.data else "")

    def __rich__(self) -> RenderableType:
        verdicts = (Text.assemble(text.printable(line), style="bold") for line in self.verdict.split("\n"))
        return Group(*verdicts, "", text.sections(self.heading, self.protocol, self.tables))

    def __repr__(self) -> str:
        return text.plain(self)

    def to_html(self) -> str:
        from foretell.results import plots

        figures = {
            title: plots.svg(figure)
            for title, frame in self.tables.items()
            if (frame is self.scores or frame.height <= _PLOTTED_ROWS or "band" in frame)
            and (figure := plots.of_table(_with_list_lengths(frame)))
        }
        return render("report.html", title=self.heading, report=self, figures=figures)


def _with_list_lengths(frame: pl.DataFrame) -> pl.DataFrame:
    """A plot labels its bars by the columns of text, so the numbers that tell rows apart become text."""
    return frame.with_columns(pl.format(f"{name} = {{}}", name).alias(name) for name in ("k", "known") if name in frame)
