"""Self-contained HTML. Templates escape everything, so users' names stay text."""

import html
import os
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
    return templates


def render(template: str, **values: Any) -> str:
    """Fill a file of `templates/`. Whole pages extend `page.html`; `parts.html` has macros for tables."""
    return _templates().get_template(template).render(**values)


class Page(ABC):
    """A result that shows as a page, in a notebook or in a file."""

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
