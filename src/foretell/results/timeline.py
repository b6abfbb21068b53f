"""`Timeline`: one event's past and its hazard, on one time axis."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.console import RenderableType

from foretell.results import text
from foretell.results.page import Plot, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GATHERED = 4  # the wait for the median is at least so many times as long as from `low` to it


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
    def due(self) -> Any:
        """The median, if the chance gathers there as it does on a schedule. Otherwise None."""
        median, low = self.answer.select("median", "low").row(0)
        return median if median is not None and _GATHERED * (median - low) <= median - self.window[0] else None

    @property
    def summary(self) -> str:
        answer = self.answer.row(0, named=True)
        start, median, low, high = map(_moment, (self.window[0], *map(answer.get, ("median", "low", "high"))))
        chance = f"The chance that it comes within {self.within} from {start} is {text.percent(answer['probability'])}."
        if answer["median"] is None:
            return f"{chance} More likely than not, it does not come within the model's reach."
        if low == high:
            return (
                f"{chance} It is due {'on' if type(self.due) is date else 'at'} {median}, with a chance of 80% or more."
            )
        middle = f"It is due around {median}" if self.due is not None else f"It has an even chance to come by {median}"
        if answer["high"] is None:
            return f"{chance} {middle}, but may come much later or never."
        return f"{chance} {middle}, and comes between {low} and {high} with a chance of 80%."

    def __rich__(self) -> RenderableType:
        """The intervals that begin within the window."""
        shown = self.hazard.filter(self.hazard["start"] < self.window[1])
        return text.sections(self.title, [self.summary], {f"Hazard per {self.unit}": shown})

    def __repr__(self) -> str:
        return f"<Timeline of {self.title}: {self.summary}>"

    def figure(self) -> "Figure":
        from foretell.results import plots

        return plots.hazard_over_time(self.past, self.hazard, self.window, self.due, self.unit)

    def to_html(self) -> str:
        from foretell.results import plots

        figure = plots.svg(self.figure())
        return render("timeline.html", title=self.title, source=self.source, timeline=self, figure=figure)


def _moment(time: Any) -> str:
    """No forecast is sharper than a second."""
    return text.cell(time.replace(microsecond=0) if isinstance(time, datetime) else time, "time")
