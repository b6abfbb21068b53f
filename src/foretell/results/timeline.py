"""`Timeline`: one event's past and its hazard, on one time axis."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.console import RenderableType

from foretell.results import text
from foretell.results.page import Plot, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Timeline(Plot):
    title: str
    answer: pl.DataFrame
    """The row that `when` gives."""
    hazard: pl.DataFrame
    """For each interval from `start` to `end`: the `rate` of the first event per `unit`, and the `probability`
    that it has come by the end."""
    past: pl.Series
    """The latest times at which it happened."""
    window: tuple[Any, ...]
    within: str
    unit: str

    @property
    def summary(self) -> str:
        answer = self.answer.row(0, named=True)
        start, median, low, high = (
            text.cell(v, "time") for v in (self.window[0], *map(answer.get, ("median", "low", "high")))
        )
        chance = f"{text.percent(answer['probability'])} within {self.within} from {start}."
        if answer["median"] is None:
            return f"{chance} More likely than not, it does not come within the model's reach."
        if low == high:
            return f"{chance} With a chance of 80% or more, it comes at {median}."
        interval = (
            f"between {low} and {high}" if answer["high"] is not None else f"from {low} to beyond the model's reach"
        )
        return f"{chance} The median is {median}, with an 80% interval {interval}."

    def __rich__(self) -> RenderableType:
        """The intervals that begin within the window."""
        shown = self.hazard.filter(self.hazard["start"] < self.window[1])
        return text.sections(self.title, [self.summary], {f"Hazard per {self.unit}": shown})

    def __repr__(self) -> str:
        return f"<Timeline of {self.title}: {self.summary}>"

    def figure(self) -> "Figure":
        from foretell.results import plots

        return plots.hazard_over_time(self.past, self.hazard, self.window, self.answer["median"][0], self.unit)

    def to_html(self) -> str:
        from foretell.results import plots

        return render("timeline.html", title=self.title, timeline=self, figure=plots.svg(self.figure()))
