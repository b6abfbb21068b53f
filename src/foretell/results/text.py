"""Tables as text. Users' names are never read as markup or as terminal codes."""

import io
import math
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}
_FORECASTS = ("count", "total")  # whose bounds do not lie evenly about them
_DIRECTION_CONTROLS = dict.fromkeys((*range(0x202A, 0x202F), *range(0x2066, 0x206A)))
_TIME_COLUMNS = ("time", "median", "low", "high", "expected", "start", "end")  # where numbers are never rounded


def printable(text: str) -> Text:
    """With control characters written out as escapes."""
    return Text(text.translate(_CONTROLS))


def level(text: str) -> str:
    """Without the controls by which a text sets the direction of what follows."""
    return text.translate(_DIRECTION_CONTROLS)


def isolated(name: str) -> str:
    """A name for a sentence, whose other words keep their order however the name is written."""
    name = level(name)
    turns = any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in name)
    return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" if turns else name


def cell(value: Any, column: str = "") -> str:
    """One value as text. Times and row numbers stay exact, and other numbers are rounded for reading."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, list):
        return ", ".join(isolated(cell(each)) for each in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if column in _TIME_COLUMNS or column == "row":
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, float):
        size = abs(value)
        return f"{value:.1e}" if 0 < size < 5e-4 else f"{value:.3f}" if size < 100 else f"{value:,.0f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def with_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Each coded name replaced by its label, where the column `x_label` beside `x` has one.

    A label that stands for several names in its column keeps the name beside it.
    """

    def readable(name: str) -> pl.Expr:
        code, label = pl.col(name), pl.col(f"{name}_label")
        shared = pl.when(code.n_unique().over(label) > 1).then(pl.format("{} ({})", label, code))
        return pl.coalesce(shared, label, code).alias(name)

    return frame.with_columns(readable(name) for name in frame.columns if f"{name}_label" in frame).drop("^.*_label$")


def cells(frame: pl.DataFrame) -> dict[str, list[str]]:
    """Each column as text. `x_low` and `x_high` fold into `x`, as a margin or as a forecast's bounds."""
    columns = {}
    for name in frame.columns:
        if name.endswith(("_low", "_high")) and name.rpartition("_")[0] in frame:
            continue
        columns[name] = [cell(value, name) for value in frame[name].to_list()]
        if name in _FORECASTS and f"{name}_low" in frame:
            bounds = frame.select(name, f"{name}_low", f"{name}_high").iter_rows()
            columns[name] = [f"{cell(mean)} ({cell(low)} to {cell(high)})" for mean, low, high in bounds]
        elif f"{name}_low" in frame and f"{name}_high" in frame:
            margins = ((frame[f"{name}_high"] - frame[f"{name}_low"]) / 2).fill_nan(None).to_list()
            pairs = zip(columns[name], margins, strict=True)
            columns[name] = [text if margin is None else f"{text} ±{margin:.3f}" for text, margin in pairs]
    return columns


def table(frame: pl.DataFrame) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = cells(frame)
    for name in columns:
        text = frame.schema[name] in (pl.String, pl.List, pl.Array)
        shown.add_column(printable(name), justify="left" if text else "right", overflow="fold", no_wrap=not text)
    for row in zip(*columns.values(), strict=True):
        shown.add_row(*map(printable, row))
    return shown


def sections(title: str, lines: Iterable[str], tables: Mapping[str, pl.DataFrame]) -> RenderableType:
    """A title, some lines, and each table that has rows under its own title."""
    parts: list[RenderableType] = [Text.assemble(printable(title), style="bold"), *map(printable, lines)]
    for name, frame in tables.items():
        if frame.height:
            parts += ["", Text(name, "bold"), table(frame)]
    return Group(*parts)


def plain(renderable: RenderableType) -> str:
    """What a terminal would show, without colour."""
    console = Console(file=(buffer := io.StringIO()), width=120, force_jupyter=False, color_system=None)
    console.print(renderable)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def percent(chance: float) -> str:
    """Never 0% or 100%, which no forecast means."""
    if not 0.0001 <= chance < 0.995:
        return "over 99%" if chance > 0.5 else "under 0.01%"
    return f"{chance:.0%}" if chance >= 0.095 else f"{chance:.1%}" if chance >= 0.00095 else f"{chance:.2%}"
