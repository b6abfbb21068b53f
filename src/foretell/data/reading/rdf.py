"""RDF: links between things become facts, and Wikidata's dated statements become events."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote

import polars as pl
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from foretell.base.errors import ForetellError
from foretell.data.events import COLUMNS, NAMES
from foretell.data.reading.files import File
from foretell.data.reading.options import Options
from foretell.data.reading.sheet import Sheet, frame_sheet

_LABELS = (
    "http://www.w3.org/2000/01/rdf-schema#label",
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
)
_ENTITY = re.compile(r"https?://www\.wikidata\.org/entity/([QPL]\d+)")
_PROPERTY = re.compile(
    r"https?://www\.wikidata\.org/prop/(direct/|statement/|qualifier/|statement/value/|qualifier/value/|)(P\d+)"
)
_ONTOLOGY = "http://wikiba.se/ontology#"
_TIMES = ("P585", "P580")  # "point in time", and failing that "start time"
_DAY_PRECISION = 11  # 10 is a month, 9 a year and 7 a century
_BOOKKEEPING = re.compile(
    r"http://(wikiba\.se/|www\.wikidata\.org/prop/|creativecommons\.org/ns#|www\.w3\.org/ns/prov#wasDerivedFrom"
    r"|schema\.org/(about|isPartOf|Article|Dataset)$|www\.w3\.org/2002/07/owl#)"
)
"""The relations and classes with which an export from Wikidata describes itself."""
_DATE = re.compile(r"\+?(?!0000)(\d{4})-(\d\d)-(\d\d)")

Link = tuple[str, str, str, str | None, int]
"""Subject, relation, object, time, and the number of the triple."""


@dataclass
class _Statement:
    """A Wikidata statement is a node of its own, with its parts spread over several triples."""

    subject: str | None = None
    relation: str = ""
    object: str | None = None
    row: int = 0
    deprecated: bool = False
    times: dict[str, list[str]] = field(default_factory=dict)
    """By the kind and id of their property: a time, or the name of a node that has a time and its precision."""


class _Graph:
    def __init__(self, file: File, language: str) -> None:
        self.file = file
        self.languages = (language.lower(), "mul", "")
        self.links: list[Link] = []
        self.direct: list[Link] = []
        self.statements: dict[str, _Statement] = defaultdict(_Statement)
        self.labels: dict[str, tuple[tuple[int, int], str]] = {}
        self.blanks: dict[str, str] = {}
        self.literals = 0
        self.values: dict[str, dict[str, str]] = defaultdict(dict)
        self.own_times: dict[str, list[str]] = defaultdict(list)
        self.exported = False
        """Whether this is an export from Wikidata, most of whose triples are about the export itself."""
        self.skipped: Counter[str] = Counter()
        self.notes: list[str] = []

    def add(self, row: int, subject: object, predicate: str, target: object) -> None:
        name, other = self._name(subject), self._name(target)
        if name is None:
            return
        if predicate in _LABELS and isinstance(target, Literal):
            self._label(name, predicate, target)
        elif found := _PROPERTY.fullmatch(predicate):
            self._claim(row, name, found[1], found[2], target)
        elif predicate.startswith(_ONTOLOGY):
            self.exported = True
            if other == _ONTOLOGY + "DeprecatedRank":
                self.statements[name].deprecated = True
            elif predicate.endswith(("#timeValue", "#timePrecision")) and isinstance(target, Literal):
                self.values[name][predicate.removeprefix(_ONTOLOGY)] = target.value
        elif other is None:
            self.literals += 1
        else:
            self.links.append((name, predicate, other, None, row))

    def _name(self, term: object) -> str | None:
        if isinstance(term, NamedNode):
            return found[1] if (found := _ENTITY.fullmatch(term.value)) else term.value
        if isinstance(term, BlankNode):  # the parser's own ids are random
            return self.blanks.setdefault(term.value, f"_:{self.file.stem}/{len(self.blanks) + 1}")
        return None

    def _label(self, name: str, predicate: str, text: Literal) -> None:
        tag = (text.language or "").lower()
        language = tag if tag in self.languages else tag.split("-")[0]
        if language in self.languages:
            rank = (2 * self.languages.index(language) + (language != tag), _LABELS.index(predicate))
            if name not in self.labels or rank < self.labels[name][0]:
                self.labels[name] = rank, text.value

    def _claim(self, row: int, name: str, kind: str, relation: str, target: object) -> None:
        entity = _ENTITY.fullmatch(target.value) if isinstance(target, NamedNode) else None
        value = target.value if isinstance(target, Literal) else self._name(target) or ""
        if kind == "direct/":
            if entity:
                self.direct.append((name, relation, entity[1], None, row))
            elif relation == _TIMES[0]:
                self.own_times[name].append(value)
            else:
                self.skipped["value that is no entity"] += 1
        elif kind:
            if kind == "statement/":
                self.statements[name].object = entity[1] if entity else None
            if relation in _TIMES:
                self.statements[name].times.setdefault(kind + relation, []).append(value)
        elif node := self._name(target):
            statement = self.statements[node]
            statement.subject, statement.relation, statement.row = name, relation, row

    def rows(self) -> list[Link]:
        """Each link once. Wikidata gives its best statements a second time, as direct links."""
        stated = list(self._stated()) if self.statements else []
        known = {link[:3] for link in stated}
        links = [*stated, *(link for link in self.direct if link[:3] not in known)]
        own = {name: self._date(times[0]) for name, times in self.own_times.items() if len(set(times)) == 1}
        links = [(*link[:3], link[3] or own.get(link[0]), link[4]) for link in links]
        if any(own.values()):
            self.notes.append("An item's own point in time is the time of its links that have none.")
        others = [link for link in self.links if not (self.exported and any(map(_BOOKKEEPING.match, link[1:3])))]
        self.skipped["link that describes the export"] = len(self.links) - len(others)
        self.skipped["value that is no entity"] += 0 if self.exported else self.literals
        links += others
        return list({link[:4]: link for link in sorted(links, key=lambda link: -link[4])}.values())[::-1]

    def _stated(self) -> Iterator[Link]:
        self.skipped.clear()  # the direct links' values are counted again below
        self.notes.append("A statement's time is its point in time or else its start. Without either, it is a fact.")
        dated: dict[str, list[str]] = defaultdict(list)
        for statement in self.statements.values():
            if statement.subject is None:
                continue
            if statement.deprecated:
                self.skipped["deprecated statement"] += 1
            elif statement.object is not None:
                for time in map(self._date, _times(statement, "qualifier/") or [""]):
                    yield statement.subject, statement.relation, statement.object, time, statement.row
            elif statement.relation == _TIMES[0]:
                dated[statement.subject] += _times(statement, "statement/")
            else:
                self.skipped["value that is no entity"] += 1
        self.own_times.update(dated)

    def _date(self, time: str) -> str | None:
        """The day, if the time is known to the day. Where no precision is given, 1 January stands for a year."""
        value = self.values.get(time, {"timeValue": time})
        found, precision = _DATE.match(value.get("timeValue", "")), value.get("timePrecision", "")
        if found and "00" not in found.groups():
            exact = int(precision) >= _DAY_PRECISION if precision.isdecimal() else found.groups()[1:] != ("01", "01")
            if exact:
                return "-".join(found.groups())
        if time:
            self.notes.append("Statements that are not dated to a day of the years 1 to 9999 are read as facts.")
        return None


def _times(statement: _Statement, kind: str) -> list[str]:
    keys = (kind + form + name for name in _TIMES for form in ("value/", ""))
    return next((statement.times[key] for key in keys if key in statement.times), [])


def rdf_sheet(file: File, options: Options) -> Sheet:
    graph = _Graph(file, options.language)
    try:
        with file.text(options.encoding) as stream:
            quads = parse(stream, RdfFormat.from_extension(file.suffix[1:]), base_iri="file:///")
            for row, quad in enumerate(quads, 1):
                graph.add(row, quad.subject, quad.predicate.value, quad.object)
    except (SyntaxError, MemoryError) as error:
        raise ForetellError(f"{file.name} is not valid RDF: {error.args[0]}.") from None
    schema = dict.fromkeys(COLUMNS, pl.String) | {"row": pl.UInt32}
    frame = pl.DataFrame(graph.rows(), schema, orient="row")
    sheet = frame_sheet(frame.drop("row"), file.name, frame["row"])
    sheet.implied = {}
    sheet.notes, sheet.skipped = list(dict.fromkeys(graph.notes)), +graph.skipped
    sheet.labels = _labels(frame, {name: label for name, (_, label) in graph.labels.items()})
    return sheet


def _labels(frame: pl.DataFrame, known: dict[str, str]) -> pl.DataFrame:
    """The given labels, and for other IRIs their last part. A file of labels alone may serve the files beside it."""
    rows = [
        (name, label, role)
        for role in NAMES
        for name in (frame[role].unique(maintain_order=True) if frame.height else known)
        if (label := known.get(name) or unquote(re.split("[/#]", name.rstrip("/#"))[-1]) * ("://" in name))
    ]
    return pl.DataFrame(rows, dict.fromkeys(("name", "label", "role"), pl.String), orient="row")
