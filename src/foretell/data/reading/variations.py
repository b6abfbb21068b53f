"""What the files of a preset say about themselves, and how they differ from year to year."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from foretell.data.reading.files import File
from foretell.data.reading.options import Options
from foretell.data.reading.presets import GDELT_ADDED
from foretell.data.reading.sheet import Cells, Sheet, key

_KONECT = re.compile(r"% +(sym|asym|bip)\b[ \t]*(\w*)")
_KONECT_LAYOUTS = {"sym": {"undirected": True}, "bip": {"bipartite": True}, "asym": {}}
_NEGATIVE_WEIGHTS = ("signed", "multisigned", "weighted", "multiweighted")
_SNAP = re.compile(r"^# FromNodeId\s+ToNodeId([ \t]+Sign)?\s*$", re.MULTILINE)


def declared(file: File, options: Options) -> Options:
    """The options with what the file's first lines say of its layout."""
    top = _top(file)
    if konect := _KONECT.match(top):
        preset, layout = "konect", _KONECT_LAYOUTS[konect[1]]
    elif top.startswith("user_id,item_id,timestamp,state_label"):
        preset, layout = "jodie", {"bipartite": True}
    elif snap := _SNAP.search(top):
        preset, layout = "snap-signed" if snap[1] else "snap", {}
    else:
        return options
    chosen = options.as_json() | ({} if options.undirected or options.bipartite else layout)
    return Options.of({"preset": preset} | chosen if options.subject is None and options.object is None else chosen)


def fitted(file: File, sheet: Sheet, options: Options) -> Options:
    """The options for this very file. A KONECT sheet also loses its removals."""
    width = len(sheet.columns)
    konect = _KONECT.match(_top(file))
    if (konect or options.preset == "konect") and width > 2 and not (konect and konect[2] in _NEGATIVE_WEIGHTS):
        _without_removals(sheet)
    match options.preset:
        case "gdelt" if key(options.time) in ("dateadded", *map(str, GDELT_ADDED.values())) and width in GDELT_ADDED:
            return replace(options, time=GDELT_ADDED[width])
        case "icews" if options.relation == "CAMEO Code" and sheet.find("CAMEO Code") is None:
            return replace(options, relation="Event Text", relation_label=False)  # as in the file for 2017
        case "snap" if options.time == 2 and _are_signs({"".join(row[2:3]) for row in sheet.top or ()}, file):
            return replace(options, preset="snap-signed", relation=2, time=3)
    return options


def _top(file: File) -> str:
    return file.start().removeprefix(b"\xef\xbb\xbf").decode("ascii", "replace")


def _are_signs(cells: set[str], file: File) -> bool:
    snap = _SNAP.search(_top(file))
    return bool(snap and snap[1]) or ("-1" in cells and cells <= {"1", "+1", "-1"})


def _without_removals(sheet: Sheet) -> None:
    """In a dynamic network, the weight −1 says that a link ended."""
    load = sheet.fetch

    def fetch(positions: Sequence[int]) -> Cells:
        (*cells, weights), rows = load([*positions, 2])
        return sheet.keep((cells, rows), weights.cast(pl.String) == "-1", "removal of a link")

    sheet.fetch = fetch
