"""`Expectation`: an answer of `expect`, with its track record, its reasons, and its past."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl
from rich.console import RenderableType

from foretell.results import text
from foretell.results.page import Plot, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAID_ONCE = ("time", "in_sample", "unknown", "until")


@dataclass(frozen=True, repr=False, eq=False)
class Expectation(Plot):
    """`row` numbers the groups of the answer from 0. The largest few have reasons and a past."""

    title: str
    answer: pl.DataFrame
    """What `expect` gives."""
    reasons: pl.DataFrame
    """For each `row`: its usual count, and what each `reason` adds to that. They sum to its count in the window."""
    track_record: pl.DataFrame
    """Scores in earlier windows: the model's first, and then the baselines', the best first. Empty without any."""
    past: pl.DataFrame
    """For each `row`: the `count`, and any `total`, in earlier steps from `start` to `end`."""
    checked: int
    """The windows in the track record."""

    @property
    def summary(self) -> str:
        answer = self.answer
        if answer.is_empty():
            return "No group has matched so far."
        start, end = (text.cell(time, "time") for time in (answer["start"][0], answer["end"][-1]))
        count, usual = (_amount(answer[name].sum()) for name in ("count", "usual"))
        lines = [f"From {start} to {end}, expect {count}, where {usual} are usual."]
        if answer.height == 1:
            one = answer.row(0, named=True)
            lines += [
                f"The 80% interval is {one['count_low']:,} to {one['count_high']:,}, "
                f"and the chance of at least one is {text.percent(one['probability'])}."
            ]
        if "total" in answer:
            lines += [f"The expected total is {_amount(answer['total'].sum())}."]
        if not self.checked:
            return " ".join([*lines, "No earlier window was checked."])
        ours, best = self.track_record.head(2).iter_rows(named=True)
        windows = f"{self.checked} earlier window{'s' * (self.checked > 1)}"
        errors = f"{_amount(ours['count_error'])}, against {_amount(best['count_error'])}"
        return " ".join([*lines, f"In {windows} the count's mean error was {errors} for the {best['model']}."])

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """For reading: the answer of the explained rows, their reasons, and the track record."""
        numbers = pl.concat([self._steps(row) for row in self._rows] or [self.answer]).drop(_SAID_ONCE, strict=False)
        reasons = self.reasons.filter(pl.col("count").abs() >= 0.005 * pl.col("count").abs().max().over("row"))
        tables = {"Forecast": numbers.drop("end"), "Reasons": reasons.drop("row")}
        if self.checked:
            best = self.track_record.head(2).drop("forecasts")
            tables["Track record"] = best.transpose(include_header=True, header_name="measure", column_names="model")
        return {name: text.with_labels(table) for name, table in tables.items() if table.height}

    def __rich__(self) -> RenderableType:
        return text.sections(self.title, [self.summary], self.tables)

    def __repr__(self) -> str:
        return f"<Expectation of {self.title}: {self.summary}>"

    def figure(self) -> "Figure":
        from foretell.results import fans

        names = text.with_labels(self.reasons.unique("row", maintain_order=True)).drop("reason", "count")
        return fans.past_and_fan(
            [
                (", ".join(map(text.cell, name)), self.past.filter(row=row), self._steps(row))
                for row, *name in names.rows()
            ]
        )

    def to_html(self) -> str:
        from foretell.results import plots

        figure = plots.svg(self.figure())
        return render("expectation.html", title=self.title, source=self.source, expectation=self, figure=figure)

    @property
    def _rows(self) -> list[int]:
        return self.reasons["row"].unique(maintain_order=True).to_list()

    def _steps(self, row: int) -> pl.DataFrame:
        steps = self.answer["start"].n_unique()
        return self.answer.slice(row * steps, steps)


def _amount(value: float | object) -> str:
    assert isinstance(value, float)
    return f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"
