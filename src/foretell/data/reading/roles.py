"""Which column of a sheet has which role."""

from difflib import get_close_matches

from foretell.base.errors import ForetellError
from foretell.data.events import COLUMNS, KEPT
from foretell.data.reading.conventions import TIMES, words
from foretell.data.reading.options import MAPPED, ROLES, Options
from foretell.data.reading.presets import OPTIONAL_TIME
from foretell.data.reading.sheet import Sheet, key


def find_roles(sheet: Sheet, options: Options, beside: bool) -> dict[str, int]:
    """The position of each role, and of each kept column under its name in `Events.table`."""
    positions = {}
    for role in MAPPED:
        if options.names(role):
            position = sheet.find(getattr(options, role))
            if position is None and role == "key" and options.subject in ("subject", False):
                position = sheet.find("key")  # a table with the standard names
            if position is not None:
                positions[role] = position
            elif role != "time":
                raise sheet.missing(role, getattr(options, role))
    for name in options.kept:
        if (position := sheet.find(name)) is None:
            raise sheet.missing("columns", name)
        positions[KEPT + name] = position
    for role in ROLES:
        if getattr(options, role) is None and not (role == "relation" and options.constant_relation):
            position = sheet.find(role)
            if position is not None and position not in positions.values():
                positions[role] = position
    if options.subject is False:
        positions.pop("object", None)
    if clashes := [name for name in options.kept if name in (*COLUMNS, *positions)]:
        raise ForetellError(
            f"A kept column cannot be called {clashes[0]!r}. Give its position, or rename it.", "columns"
        )
    if "subject" not in positions or "object" not in positions:
        _check_ends(sheet, options, positions)
    elif positions["subject"] == positions["object"]:
        raise ForetellError(f"The subject and the object are the same column, {sheet.name_of(positions['object'])!r}.")
    elif "time" not in positions and options.time is not False:
        _check_timeless(sheet, options, positions, beside)
    return {role: positions[role] for role in (*MAPPED, *positions) if role in positions}


def _check_ends(sheet: Sheet, options: Options, positions: dict[str, int]) -> None:
    """Events may lack an object, or a subject too, where it is plain that no column was overlooked."""
    others = [key(name) for position, name in enumerate(sheet.columns) if position not in positions.values()]
    timed = "time" in positions or options.names("time")
    for role in ("subject", "object"):
        if role in positions or getattr(options, role) is False or options.subject is False:
            continue
        meant = role == "object" and options.names("subject") and not get_close_matches(role, others, cutoff=0.8)
        if not timed or (role == "subject" and "object" in positions) or (others and not meant):
            advice = f" Say which is the {role} with {role}=, or pass {role}=False if there is none."
            raise sheet.missing(role, role, advice)
    if "time" not in positions:
        raise sheet.missing("time", options.time if options.names("time") else "time")  # type: ignore[arg-type]


def _check_timeless(sheet: Sheet, options: Options, positions: dict[str, int], beside: bool) -> None:
    """A source without the time column holds facts, unless its times may just go by another name."""
    others = [name for position, name in enumerate(sheet.columns) if position not in positions.values()]
    likely = [name for name in others if set(words(name)) & set(TIMES.split())]
    if options.names("time"):
        if options.facts and beside:
            return
        if options.preset in OPTIONAL_TIME or (beside and not others):
            sheet.warnings.append(f"{sheet.title} has no time column, so its rows are read as facts.")
            return
        advice = " If it holds facts without a time, pass facts=True." if beside else ""
        raise sheet.missing("time", options.time or 0, advice)
    if likely and not options.facts:
        sheet.warnings.append(f"The rows are read as facts without a time. For events, pass time={likely[0]!r}.")
