"""From each earlier format version to the next. A step knows only the file, and nothing of the models' code."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from foretell.storage.archive import VERSION, Archive


def migrated(archive: Archive) -> Archive:
    """The same content, in the present version."""
    for version in range(archive.header["version"], VERSION):
        archive = _STEPS[version](archive)
    return archive


_RENAMED_IN_2 = {
    "famous": "busiest",
    "flat": "weights",
    "horizon": "evidence",
    "judge": "calibration",
    "kicks": "excitation",
    "knowledge": "statistics",
    "lens": "statistics",
    "outlook": "grid",
    "sequels": "follow_ups",
    "tables": "statistics",
    "weigher": "inclusion",
}


def _from_version_1(archive: Archive) -> Archive:
    """Version 1 had numbered arrays, and no revisions, feature names or validation rows."""
    old = archive.header
    features = json.loads(files("foretell.storage").joinpath("version_1_features.json").read_bytes())

    def renamed(tree: Any) -> Any:
        if isinstance(tree, list):
            return [renamed(item) for item in tree]
        if not isinstance(tree, dict):
            return tree
        if "$array" in tree:
            return str(tree["$array"])
        return {_RENAMED_IN_2.get(name, name): renamed(item) for name, item in tree.items()}

    parts = {
        name: {"revision": 1, "features": features.get(f"{old['model']}.{name}", []), "content": renamed(tree)}
        for name, tree in old["parts"].items()
    }
    if old["model"] == "evidence" and "effects" in parts:
        parts["effects"]["content"]["candidates"] = 47  # whatever the settings said
    if old["model"] == "transh":
        parts["vectors"]["content"]["schema"] = None
    data = old["data"] | {"scales": renamed(old["data"]["scales"]), "initial": 0, "until": None}
    data["clock"] = data["clock"] | {"zone": "UTC" if data["clock"]["utc"] else None, "month_day": None}
    training = old["training"] | {"entities": archive.tables["entities"].height}
    return archive._replace(header={**old, "version": 2, "data": data, "training": training, "parts": parts})


_STEPS: dict[int, Callable[[Archive], Archive]] = {1: _from_version_1}
