"""XES, the XML format of process logs (IEEE 1849)."""

from typing import Any, NoReturn
from xml.parsers import expat

import polars as pl

from foretell.base.errors import ForetellError
from foretell.data.reading.files import File
from foretell.data.reading.sheet import Sheet, frame_sheet

CASE, ACTIVITY, TIME, LIFECYCLE = "case:concept:name", "concept:name", "time:timestamp", "lifecycle:transition"
MAX_ATTRIBUTES = 2_000
MAX_DEPTH = 100
BATCH = 20_000  # events


class _Log:
    """A row for each event, with its own attributes and, after "case:", those of its trace."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.StartDoctypeDeclHandler = lambda *_: self._refuse("has a DOCTYPE, which XES does not use")
        self.path: list[str] = []
        self.traces = 0
        self.case: dict[str, str] = {}
        self.events: list[dict[str, str]] = []
        self.rows: list[dict[str, str]] = []
        self.lines: list[int] = []
        self.names = {CASE: None, ACTIVITY: None, "position": None}
        self.batches: list[pl.DataFrame] = []

    def _refuse(self, problem: str) -> NoReturn:
        raise ForetellError(f"{self.file.name} {problem}.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        path, tag = self.path, tag.rpartition(" ")[2]
        if path == ["log"] and tag == "trace":
            self.traces += 1
            self.case, self.events = {CASE: f"trace {self.traces}"}, []
        elif path == ["log", "trace"] and tag == "event":
            self.events.append({"position": str(len(self.events))})
            self.lines.append(self.parser.CurrentLineNumber)
        elif "key" in attributes and "value" in attributes:
            if path == ["log", "trace", "event"]:
                self.events[-1][attributes["key"]] = attributes["value"]
            elif path == ["log", "trace"]:
                self.case[f"case:{attributes['key']}"] = attributes["value"]
        path.append(tag)
        if len(path) > MAX_DEPTH:
            self._refuse("is nested too deeply")

    def _end(self, _: str) -> None:
        if self.path == ["log", "trace"]:
            self.rows += [event | self.case for event in self.events]
        self.path.pop()
        if len(self.rows) >= BATCH or not self.path:
            self.names |= dict.fromkeys(name for row in self.rows for name in row)
            if len(self.names) > MAX_ATTRIBUTES:
                self._refuse(f"has more than {MAX_ATTRIBUTES:,} different attributes")
            self.batches.append(pl.DataFrame(self.rows, dict.fromkeys(self.names, pl.String)))
            self.rows = []


def xes_sheet(file: File) -> Sheet:
    log = _Log(file)
    try:
        with file.path.open("rb") as stream:
            log.parser.ParseFile(stream)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise ForetellError(f"{file.name} is not valid XES: {error}.") from None
    frame = pl.concat(log.batches, how="diagonal")
    sheet = frame_sheet(frame, file.name, pl.Series(log.lines, dtype=pl.UInt32))
    usual: dict[str, Any] = {"subject": CASE, "object": ACTIVITY, "bipartite": True}
    usual |= {"time": TIME} if TIME in frame else {"time": "position", "clock": "subject"}
    if LIFECYCLE in frame and frame[LIFECYCLE].n_unique() > 1 and not frame[LIFECYCLE].has_nulls():
        usual["relation"] = LIFECYCLE  # so that a step's start and its end do not count as two of it
    sheet.usual = usual
    return sheet
