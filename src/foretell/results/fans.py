"""The plot of an `Expectation`."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretell.results.plots import ACCENT, AGAINST, INK, SOFT, new_figure, time_axis


def past_and_fan(groups: Sequence[tuple[str, pl.DataFrame, pl.DataFrame]]) -> Figure:
    """For each group's name, past and forecast: a panel for the count, and one beside it for any total."""
    measures = [name for name in ("count", "total") if not groups or name in groups[0][2]]
    figure, panels = new_figure(1.2 + 1.9 * len(groups), len(measures), rows=max(len(groups), 1), sharex=True)
    for place, (name, past, coming) in enumerate(groups):
        for axes, measure in zip(panels[place * len(measures) :], measures, strict=False):
            _draw(axes, past, coming, measure)
            title = name if len(name) < 50 else f"{name[:48]}…"
            axes.set_title(f"{title}: {measure}" if name else measure, loc="left", fontsize=10, parse_math=False)
    if groups:
        time_axis(panels[-1], groups[0][2]["start"])
        handles, labels = panels[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return figure


def _draw(axes: Axes, past: pl.DataFrame, coming: pl.DataFrame, measure: str) -> None:
    def stairs(steps: pl.DataFrame, *columns: str) -> list[Any]:
        """Each step holds its value from its start to its end."""
        return [[*steps["start"], steps["end"][-1]], *([*steps[name], steps[name][-1]] for name in columns)]

    if past.height:
        axes.step(*stairs(past, measure), where="post", color=INK, linewidth=1, label="came")
    times, low, high = stairs(coming, f"{measure}_low", f"{measure}_high")
    axes.fill_between(times, low, high, step="post", color=ACCENT, alpha=0.22, linewidth=0, label="80% interval")
    axes.step(*stairs(coming, measure), where="post", color=ACCENT, linewidth=1.8, label="expected")
    if measure == "count":
        axes.step(*stairs(coming, "usual"), where="post", color=AGAINST, linewidth=1, linestyle=":", label="usual")
    axes.axvline(coming["start"][0], color=SOFT, linewidth=0.8)
    axes.update_datalim([(axes.get_xlim()[0], 0)], updatex=False)
    axes.autoscale_view()
