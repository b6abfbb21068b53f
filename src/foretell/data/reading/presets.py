"""The layouts of well-known sources, as options of `read`. `variations` fits them to the file at hand."""

from typing import Any

_NETWORK = {"subject": 0, "object": 1, "header": False, "time_format": "unix"}

PRESETS: dict[str, dict[str, Any]] = {
    # The event table of GDELT: Actor1Name, EventCode, Actor2Name and Day.
    "gdelt": {"subject": 6, "relation": 26, "object": 16, "time": 1, "separator": "\t", "header": False},
    "icews": {
        "subject": "Source Name",
        "relation": "CAMEO Code",
        "object": "Target Name",
        "time": "Event Date",
        "relation_label": "Event Text",
        "missing": ("NA", "NULL"),
    },
    # Users and items are numbered separately, each from 0.
    "jodie": {"subject": 0, "object": 1, "time": 2, "header": True, "bipartite": True, "time_format": "number"},
    # From, to, weight, time. The last two are optional, and the first line says what kind of graph it is.
    "konect": _NETWORK | {"time": 3, "separator": " "},
    # From, to and, in the temporal networks, time.
    "snap": _NETWORK | {"time": 2, "separator": " "},
    # From, to, sign or rating and, in the temporal networks, time.
    "snap-signed": _NETWORK | {"relation": 2, "time": 3},
}

OPTIONAL_TIME = ("konect", "snap", "snap-signed")
"""Presets whose files may end before the time column."""

GDELT_ADDED = {57: 56, 58: 56, 61: 59}
"""The position of DATEADDED, by the number of columns: version 1.0 without and with SOURCEURL, and version 2.0."""
