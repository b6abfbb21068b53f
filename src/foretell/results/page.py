"""Self-contained HTML. Templates escape everything, so users' names stay text."""

import html
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from foretell.base.files import replacing
from foretell.results.text import cells

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("foretell.results")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals["cells"] = cells
    templates.filters["whole_dates"] = _whole_dates
    return templates


def _whole_dates(text: str) -> Markup:
    """Escaped text, in which no line ends within a date."""
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r'<span class="time">\g<0></span>', str(escape(text))))


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. Whole pages extend `page.html`; `parts.html` has macros for tables."""
    return _templates().get_template(template).render(**values)


@dataclass(frozen=True, repr=False, eq=False)
class Page(ABC):
    """A result that shows as a page, in a notebook or in a file."""

    source: str = field(default="", kw_only=True)
    """The model and the record that it comes from, in words. It closes the page."""

    @abstractmethod
    def to_html(self) -> str:
        """A whole page that loads nothing from the network."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        with replacing(path) as file:
            file.write(self.to_html().encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and script apart from the notebook's.
        fit = "this.style.height = this.contentDocument.documentElement.scrollHeight + 'px'"
        source = html.escape(self.to_html())
        return f'<iframe srcdoc="{source}" onload="{fit}" style="width:100%;height:720px;border:0"></iframe>'


class Plot(Page):
    """A result that also shows as one picture."""

    title: str

    @abstractmethod
    def figure(self) -> "Figure": ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a picture if the name ends in .png, .svg or .pdf, and otherwise a page."""
        from foretell.results import plots

        if Path(path).suffix.lower() in (".png", ".svg", ".pdf"):
            plots.save(self.figure(), self.title, path)
        else:
            super().save(path)
