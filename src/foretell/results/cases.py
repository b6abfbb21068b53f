"""`Cases`: an answer of `effects` with the past cases and the paths behind it, as tables, text and a page."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup
from rich.console import RenderableType

from foretell.results import text
from foretell.results.network import Edge, Node, draw_network
from foretell.results.page import Page, render

_SHOWN_VALUES = 3  # for each property, the values whose paths are drawn and printed
_SHOWN_PATHS = 2  # for each of those values, at each stage
_DRAWN_CASES = 8


class Step(NamedTuple):
    """A relation, and the entity that it leads to."""

    relation: str
    backwards: bool
    entity: str
    key: int
    """Tells apart entities with the same label."""

    @property
    def words(self) -> str:
        return "^" * self.backwards + self.relation

    @property
    def phrase(self) -> str:
        return f"{text.isolated(self.words)}: {text.isolated(self.entity)}"


class Walk(NamedTuple):
    """A relation path that supports a value: one example of it in the graph, and its precision in the past cases."""

    row: int
    """The row of the answer that it supports."""
    steps: tuple[Step, ...]
    fact: Step | None
    """In refinement, the cause's fact that it leads back to."""
    weight: float
    """What it adds to the value's score."""
    hits: float
    walks: float
    """How often the path was followed in the past cases. `hits` of those ended at a true value."""
    score: float


@dataclass(frozen=True, repr=False, eq=False)
class Cases(Page):
    cause: str
    facts: tuple[Step, ...]
    link: str
    remarks: tuple[str, ...]
    answer: pl.DataFrame
    """The table of `effects`, with each value's `rank_before` and `base_score` by the paths alone."""
    cases: pl.DataFrame
    """`cause`, `effect`, the cause's `similarity`, the values that it has `shared`, and the effect's `outcome`."""
    walks: tuple[Walk, ...]
    """What `paths` says, in the form that is drawn."""
    paths: pl.DataFrame = field(init=False)
    """The strongest paths for each value.

    At the `stage` "prediction" they lead from the cause to the value, and at "refinement" from the effect through
    the value back to a `fact` of the cause. `path` is in SPARQL's notation, where ^ reads a relation backwards,
    and `via` is one example. In the cases, `hits` of its `walks` were right, which gives its `score`.
    """

    def __post_init__(self) -> None:
        object.__setattr__(self, "paths", self._path_table())

    def _path_table(self) -> pl.DataFrame:
        rows = [
            (
                "prediction" if walk.fact is None else "refinement",
                " / ".join(step.words for step in walk.steps) or "(the cause itself)",
                [step.entity for step in walk.steps],
                walk.fact and f"{walk.fact.words}: {walk.fact.entity}",
                walk.hits,
                walk.walks,
                walk.score,
                walk.weight,
            )
            for walk in self.walks
        ]
        texts: dict[str, Any] = {"stage": pl.String, "path": pl.String, "via": pl.List(pl.String), "fact": pl.String}
        numbers = dict.fromkeys(("hits", "walks", "score", "weight"), pl.Float64)
        values = self.answer.select(pl.all().gather([walk.row for walk in self.walks]))
        found = pl.DataFrame(rows, texts | numbers, orient="row")
        return (
            values.select("relation", "rank", "object").hstack(found).hstack(values.select("^.*_label$").get_columns())
        )

    @property
    def title(self) -> str:
        return f"Effects of {text.isolated(self.cause)}"

    @property
    def summary(self) -> str:
        facts = "; ".join(fact.phrase for fact in self.facts)
        supposed = f"This supposes an effect through {self.link}, and gives the chances of its properties."
        return f"{supposed} It does not say whether there is one." + f" The cause has {facts}." * bool(facts)

    def __rich__(self) -> RenderableType:
        paths = _readable(self.paths[self._strongest_paths()]).drop("rank", "hits", "walks", strict=False)
        tables = {"Answer": _readable(self.answer), "Cases": _readable(self.cases), "Paths": paths}
        return text.sections(self.title, (self.summary, *self.remarks), tables)

    def __repr__(self) -> str:
        return text.plain(self)

    def to_html(self) -> str:
        answer, paths = _readable(self.answer), _readable(self.paths)
        chances, sections = pl.Series("probability", map(text.percent, answer["probability"]), pl.String), []
        for relation in self.answer["relation"].unique(maintain_order=True):
            rows = (self.answer["relation"] == relation).arg_true().to_list()
            own = [number for number, walk in enumerate(self.walks) if rows[0] <= walk.row <= rows[-1]]
            drawn = [number for number in self._strongest_paths() if number in own]
            sections.append(
                {
                    "relation": relation,
                    "name": text.isolated(answer["relation"][rows[0]]),
                    "best": text.isolated(answer["object"][rows[0]]),
                    "answer": answer[rows].drop("relation").with_columns(chances[rows]),
                    "answer_paths": [[n for n in own if self.walks[n].row == row] for row in rows],
                    "forward": self._prediction_network([n for n in drawn if self.walks[n].fact is None], answer),
                    "back": self._refinement_network([n for n in drawn if self.walks[n].fact is not None]),
                    "paths": paths[own].drop("relation", "rank", strict=False),
                    "numbers": [[number] for number in own],
                }
            )
        numbers = [[len(self.walks) + case] for case in range(self.cases.height)]
        values = {"cases": _readable(self.cases), "numbers": numbers, "network": self._case_network()}
        return render("cases.html", title=self.title, source=self.source, shown=self, sections=sections, **values)

    def _strongest_paths(self) -> list[int]:
        """The numbers of the strongest few paths of each property's best values."""
        place = pl.int_range(pl.len()).over("relation", "rank", "stage")
        return (
            self.paths.select(pl.arg_where((place < _SHOWN_PATHS) & (pl.col("rank") <= _SHOWN_VALUES)))
            .to_series()
            .to_list()
        )

    def _case_network(self) -> Markup:
        drawing = _Drawing(Node("new", self.cause, 0, True))
        cases = zip(
            self.cases.head(_DRAWN_CASES).rows(named=True), _readable(self.cases).rows(named=True), strict=False
        )
        for number, (case, words) in enumerate(cases, len(self.walks)):
            cause, effect = (Node((end, case[end]), words[end], at) for at, end in enumerate(("cause", "effect"), 1))
            drawing.join(drawing.first, cause, f"similarity {case['similarity']:.2f}", number, case["similarity"])
            drawing.join(cause, effect, self.link, number, case["similarity"])
        return drawing.draw("The past cases")

    def _prediction_network(self, numbers: list[int], answer: pl.DataFrame) -> Markup | None:
        """From the cause, on the left, to the values."""
        drawing = _Drawing(Node("cause", self.cause, 0, True))
        for number in numbers:
            walk = self.walks[number]
            label = f"{text.percent(answer['probability'][walk.row])} {text.isolated(answer['object'][walk.row])}"
            drawing.follow(drawing.first, walk, Node(("value", walk.row), label, 4, True), number)
        return drawing.draw("Paths from the cause to the values") if numbers else None

    def _refinement_network(self, numbers: list[int]) -> Markup | None:
        """From the values, on the left, to the facts of the cause."""
        drawing = _Drawing()
        for number in numbers:
            walk = self.walks[number]
            assert walk.fact is not None
            value = Node(("value", walk.row), walk.steps[0].entity, 0, True)
            fact = Node(walk.fact, walk.fact.phrase, 4)
            drawing.follow(value, walk._replace(steps=walk.steps[1:]), fact, number)
        return drawing.draw("Paths from the values back to the cause's facts") if numbers else None


class _Drawing:
    """Nodes and edges, each once, with the numbers of all paths that use them."""

    def __init__(self, *nodes: Node) -> None:
        self.nodes = dict.fromkeys(nodes)
        self.edges: dict[tuple[Any, Any, str], Edge] = {}

    @property
    def first(self) -> Node:
        return next(iter(self.nodes))

    def join(self, source: Node, target: Node, label: str, number: int, weight: float) -> None:
        """Add an edge of the path with this `number`."""
        self.nodes |= dict.fromkeys((source, target))
        key = (source.key, target.key, label)
        edge = self.edges.get(key, Edge(*key, 0))
        self.edges[key] = edge._replace(weight=max(edge.weight, weight), paths=(*edge.paths, number))

    def follow(self, start: Node, walk: Walk, end: Node, number: int) -> None:
        """Add a whole path, with a node for each entity between `start` and `end`."""
        between = [Node((column, s.key), s.entity, column) for column, s in enumerate(walk.steps[:-1], 1)]
        steps = walk.steps or (Step("the same", False, "", 0),)
        for here, there, step in zip([start, *between], [*between, end], steps, strict=True):
            self.join(*((there, here) if step.backwards else (here, there)), step.relation, number, walk.weight)

    def draw(self, title: str) -> Markup:
        return draw_network(list(self.nodes), list(self.edges.values()), title)


def _readable(frame: pl.DataFrame) -> pl.DataFrame:
    """With labels in place of codes and lists as text, and without the columns that say nothing."""
    frame = text.with_labels(frame)

    def listed(name: str, separator: str, words: Callable[[Any], str] = text.isolated) -> pl.Expr:
        return pl.col(name).map_elements(lambda items: separator.join(map(words, items)), pl.String)

    joined = {
        "outcome": listed("outcome", "; ", lambda pair: ": ".join(map(text.isolated, pair.values()))),
        "shared": listed("shared", ", "),
        "via": listed("via", " › "),
        "hits": pl.col("hits").round().cast(pl.Int64),
        "walks": pl.col("walks").round().cast(pl.Int64),
    }
    frame = frame.with_columns(expression for name, expression in joined.items() if name in frame)
    empty = [name for name in ("fact",) if name in frame and frame[name].is_null().all()]
    return frame.drop("time", "in_sample", "unknown", "until", *empty, strict=False)
