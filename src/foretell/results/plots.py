"""Plots. They use no global state of matplotlib, so they are safe in a server and beside the user's own."""

import io
import os
import threading
import warnings
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from foretell.base.files import replacing
from foretell.results.text import isolated, level, with_labels

ACCENT, AGAINST, SOFT, INK = "#1f6fb2", "#c4552d", "#7d8a9b", "#1c2430"
_COLOURS = (ACCENT, AGAINST, "#3c9166", "#8a63b8", "#c79a1e", SOFT)
_MOST_PANELS = 4  # one for each metric
_MOST_LANES = 8  # one for each triple
_HORIZONS_SHOWN = 3  # or up to twice as many, to reach the time that an event is due
_LATEST_EVENTS = 24

_rendering = threading.Lock()  # saving needs two global settings, and matplotlib's font cache


def svg(figure: Figure) -> Markup:
    """For a page. Text stays text, which the browser draws in any script."""
    _render(figure, buffer := io.BytesIO(), "svg")
    source = buffer.getvalue().decode()
    return Markup(source[source.index("<svg") :])


def save(figure: Figure, title: str, path: str | os.PathLike[str]) -> None:
    figure.suptitle(level(title), parse_math=False)
    with replacing(path) as file:
        _render(figure, file, Path(path).suffix.lower()[1:])


def _render(figure: Figure, file: BinaryIO, form: str) -> None:
    with _rendering, mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        if form == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if form == "svg" else None
        figure.savefig(file, format=form, dpi=150, metadata=metadata)


def new_figure(
    height: float, panels: int = 1, width: float = 9, rows: int = 1, **options: Any
) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), layout="constrained")
    axes = list(figure.subplots(rows, panels, squeeze=False, **options).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.spines[["left", "bottom"]].set_color(SOFT)
        each.tick_params(color=SOFT, labelsize=9)
    return figure, axes


def time_axis(axes: Axes, times: pl.Series, most: int = 10) -> None:
    if times.dtype.is_temporal():
        first, last = date2num([date(1, 1, 2), date(9999, 1, 1)])  # type: ignore[no-untyped-call]
        axes.set_xlim(max(axes.get_xlim()[0], first), min(axes.get_xlim()[1], last))
        locator = AutoDateLocator(minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def hazard_over_time(past: pl.Series, hazard: pl.DataFrame, window: tuple[Any, ...], due: Any, unit: str) -> Figure:
    """The hazard as steps, and the chance that the event has come as a line.

    The past events are ticks on a scale of their own, so that a long history takes no room from the horizon.
    """
    opens, closes = window
    ahead = _HORIZONS_SHOWN * (closes - opens)
    if due is not None and due - opens < 2 * ahead:
        ahead = max(ahead, due - opens + (closes - opens))
    shown = hazard.head(max(1, sum(start - opens < ahead for start in hazard["start"])))
    edges, rates = [opens, *shown["end"]], shown["rate"].to_list()

    figure, (*before, axes) = new_figure(3.2, 1 + bool(len(past)), width_ratios=[1, 2][not len(past) :])
    for strip in before:
        latest = past.head(_LATEST_EVENTS).to_list()
        strip.vlines(latest, 0, 0.3, INK, label="past events")
        first, now, end = map(float, strip.xaxis.convert_units([latest[-1], opens, closes]))  # type: ignore[no-untyped-call]
        strip.set(xlim=(now - 1.05 * max(now - first, end - now), now), ylim=(0, 1), yticks=[])
        strip.spines["left"].set_visible(False)
        time_axis(strip, past, most=5)
    axes.axvspan(opens, closes, color=ACCENT, alpha=0.08, linewidth=0, label="horizon")
    axes.fill_between(edges, [*rates, rates[-1]], step="post", color=ACCENT, alpha=0.45, linewidth=0, label="hazard")
    axes.set_ylim(0, 1.15 * max(rates) or 1)
    axes.set_ylabel(f"hazard per {unit}", color=ACCENT)
    chance = axes.twinx()
    chance.plot(edges, [0, *shown["probability"]], color=AGAINST, label="chance that it has come")
    if due is not None and due - opens <= ahead:
        chance.axvline(due, color=AGAINST, linestyle=":", linewidth=1, label="due")
    chance.set_ylim(0, 1.02)
    chance.yaxis.set_major_formatter(PercentFormatter(1))
    chance.tick_params(labelsize=9, colors=AGAINST)
    chance.spines[["top", "left", "bottom"]].set_visible(False)
    axes.set_xlim(opens, opens + min(ahead, edges[-1] - opens))
    time_axis(axes, hazard["start"])
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def evidence_over_time(events: pl.DataFrame, now: Any) -> Figure:
    """A lane for each triple, and a dot for each event, with its weight as the area."""
    triples = with_labels(events).select("subject", "relation", "object").rows()
    events = events.with_columns(lane=pl.Series([" · ".join(map(isolated, filter(None, each))) for each in triples]))
    lanes = events["lane"].unique(maintain_order=True).head(_MOST_LANES).to_list()
    events = events.filter(pl.col("lane").is_in(lanes))
    weights = np.maximum(events["weight"].to_numpy(), 0)
    figure, (axes,) = new_figure(0.7 + 0.3 * len(lanes))
    heights = [lanes.index(lane) for lane in events["lane"]]
    axes.scatter(
        events["time"].to_list(), heights, 14 + 160 * weights / (weights.max() or 1), ACCENT, alpha=0.65, linewidths=0
    )
    axes.axvline(now, color=AGAINST, linestyle=":", linewidth=1)
    axes.set_yticks(
        range(len(lanes)), [lane if len(lane) < 56 else f"{lane[:54]}…" for lane in lanes], parse_math=False
    )
    axes.set_ylim(len(lanes) - 0.4, -0.6)
    axes.grid(axis="y", alpha=0.25)
    time_axis(axes, events["time"])
    return figure


def of_table(table: pl.DataFrame) -> Figure | None:
    """The plot that suits a report's table, if any does."""
    if table.is_empty() or "model" not in table:
        return None
    if {"forecast", "observed", "forecasts"} <= set(table.columns):
        return _reliability(table)
    metrics = [name for name in table.columns if f"{name}_low" in table]
    return _bars(table, metrics[:_MOST_PANELS]) if metrics else None


def _reliability(table: pl.DataFrame) -> Figure:
    figure, (axes,) = new_figure(3.6, width=5.6)
    axes.plot([0, 1], [0, 1], color=SOFT, linestyle=":", linewidth=1)
    for place, ((model,), bands) in enumerate(table.group_by("model", maintain_order=True)):
        colour = _COLOURS[place % len(_COLOURS)]
        axes.plot(bands["forecast"], bands["observed"], color=colour, linewidth=1, label=model)
        axes.scatter(bands["forecast"], bands["observed"], 4 * np.log2(bands["forecasts"].to_numpy() + 1), colour)
    axes.set(xlabel="mean forecast", ylabel="share observed", xlim=(0, 1), ylim=(0, 1.02), aspect=1)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def _bars(table: pl.DataFrame, metrics: list[str]) -> Figure:
    keys = [name for name in table.columns[: table.columns.index(metrics[0])] if table[name].dtype == pl.String]
    labels = [", ".join(map(str, row)) for row in table.select(keys).iter_rows()]
    models = table["model"].unique(maintain_order=True).to_list()
    colours = [_COLOURS[models.index(model) % len(_COLOURS)] for model in table["model"]]
    figure, panels = new_figure(0.8 + 0.28 * len(labels), len(metrics), sharey=True)
    for axes, name in zip(panels, metrics, strict=True):
        value, low, high = (table[column].to_numpy() for column in (name, f"{name}_low", f"{name}_high"))
        margins = np.nan_to_num(np.abs([value - low, high - value]))
        axes.barh(
            range(len(labels)), np.nan_to_num(value), 0.62, color=colours, xerr=margins, error_kw={"linewidth": 1}
        )
        axes.set_title(name.replace("_", " "), fontsize=10)
    panels[0].set_yticks(range(len(labels)), labels, parse_math=False)
    panels[0].invert_yaxis()
    return figure
