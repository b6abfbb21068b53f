"""A small graph, drawn in columns as SVG, and listed edge by edge where there is no room for that.

In a page, pointing at a node or an edge lights up its paths.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from markupsafe import Markup

from foretell.results.page import render

_WIDTH, _HEIGHT = 124, 38  # of a node, which holds two lines. The tooltip has the rest.
_ROOM = 800  # pixels that the columns spread over, where they can
_GAPS = 92, 340  # the least and the most between two columns, and so for the label of an edge
_ROW = 74  # from one node's centre to the next
_BEND = 34  # between edges that join the same two nodes

Point = tuple[float, float]


class Node(NamedTuple):
    key: Hashable
    label: str
    column: int
    main: bool = False
    """Drawn with emphasis, as what the question is about."""


class Edge(NamedTuple):
    source: Hashable
    target: Hashable
    label: str
    weight: float = 1.0
    paths: tuple[int, ...] = ()
    """Edges that share a number light up together, as does any element of the page with it in `data-paths`."""
    forecast: bool = False
    """Drawn dashed, because it has not happened."""


def draw_network(nodes: Sequence[Node], edges: Sequence[Edge], title: str) -> Markup:
    columns = sorted({node.column for node in nodes})
    gap = min(max((_ROOM - len(columns) * _WIDTH) // max(len(columns) - 1, 1), _GAPS[0]), _GAPS[1])
    counts, placed = Counter(node.column for node in nodes), Counter[int]()
    centres: dict[Hashable, Point] = {}
    for node in nodes:
        row = placed[node.column] - (counts[node.column] - 1) / 2
        centres[node.key] = columns.index(node.column) * (_WIDTH + gap), row * _ROW
        placed[node.column] += 1

    parallel: dict[frozenset[Hashable], list[Edge]] = defaultdict(list)
    paths: dict[Hashable, set[int]] = defaultdict(set)
    for edge in edges:
        parallel[frozenset((edge.source, edge.target))].append(edge)
        paths[edge.source].update(edge.paths)
        paths[edge.target].update(edge.paths)
    heaviest = max((edge.weight for edge in edges), default=0) or 1
    lines, heights = [], [y for _, y in centres.values()]
    taken: list[Point] = []
    for group in parallel.values():
        for place, edge in enumerate(group):
            curve, spots = _curve(centres[edge.source], centres[edge.target], place, len(group), list(centres.values()))
            x, y = next((spot for spot in spots if not any(_overlap(spot, other) for other in taken)), spots[0])
            taken.append((x, y))
            width = 1 + 2.5 * max(edge.weight, 0) / heaviest
            lines.append({"edge": edge, "curve": curve, "x": x, "y": y, "width": width})
            heights.append(y)
    boxes = [{"node": node, "at": centres[node.key], "paths": sorted(paths[node.key])} for node in nodes]
    top, right = min(heights, default=0) - _HEIGHT, (len(columns) - 1) * (_WIDTH + gap) + _WIDTH + 8
    right += gap * any(line["x"] > right - _WIDTH for line in lines)  # type: ignore[operator]
    view = (-_WIDTH / 2 - 4, top, right, max(heights, default=0) + _HEIGHT - top)
    labels = {node.key: node.label for node in nodes}
    values = {"lines": lines, "boxes": boxes, "labels": labels, "view": view, "size": (_WIDTH, _HEIGHT), "gap": gap}
    return Markup(render("network.html", title=title, **values))


def _overlap(one: Point, other: Point) -> bool:
    """Whether labels at these two places would."""
    return abs(one[0] - other[0]) < _WIDTH / 2 and abs(one[1] - other[1]) < _HEIGHT / 3


def _curve(start: Point, end: Point, place: int, count: int, others: list[Point]) -> tuple[str, list[Point]]:
    """The SVG path of one of `count` edges between two nodes, and the places for its label, the best first."""
    (x1, y1), (x2, y2) = start, end
    bend = (place - (count - 1) / 2) * _BEND
    if x1 == x2:
        x, reach = x1 + _WIDTH / 2, 70 + 20 * place
        y1, y2 = (y1 - 8, y2 + 8) if y1 == y2 else (y1, y2)
        return f"M{x},{y1} C{x + reach},{y1} {x + reach},{y2} {x + 3},{y2}", [(x + reach, (y1 + y2) / 2 + bend)]
    if any(min(x1, x2) < x < max(x1, x2) for x, _ in others):  # pass over the columns in between
        highest = min(y for x, y in others if min(x1, x2) < x < max(x1, x2))
        bend = highest - (y1 + y2) / 2 - 1.6 * _HEIGHT - place * _BEND
    side = 1 if x2 > x1 else -1
    x1, x2 = x1 + side * _WIDTH / 2, x2 - side * (_WIDTH / 2 + 3)
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    spots = [(x1 + t * (x2 - x1), y1 + t * (y2 - y1) + 4 * t * (1 - t) * bend) for t in (0.5, 0.35, 0.65)]
    return f"M{x1},{y1} Q{x},{y + 2 * bend} {x2},{y2}", [*spots, (x, y + bend + _HEIGHT / 3)]
