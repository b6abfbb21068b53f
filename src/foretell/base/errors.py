"""The one error that a user's mistake raises."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any


class ForetellError(Exception):
    """Something in the input or the request is wrong. The message names the cause."""


def choose(what: str, given: str, options: Iterable[str]) -> str:
    """Return `given` if it is one of `options`, and otherwise raise an error that lists them."""
    options = list(options)
    if given in options:
        return given
    near = get_close_matches(str(given), options, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise ForetellError(f"Unknown {what} {given!r}.{hint} Choose from: {', '.join(options)}.")


def whole_number(what: str, value: object, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int, or raise an error if it is no whole number from `least` to `most`."""
    index = getattr(value, "__index__", None)
    if index is None or isinstance(value, bool) or index() < least:
        raise ForetellError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    if index() > most:
        raise ForetellError(f"{what} must be at most {most:,}, not {index():,}.")
    return index()


def number(what: str, value: Any, most: float = math.inf, positive: bool = False) -> None:
    """Raise an error unless `value` is a finite number from 0 to `most`, and with `positive` not 0."""
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most and (value or not positive)):
        limit = "" if math.isinf(most) else f" and at most {most:,g}"
        raise ForetellError(
            f"{what} must be a number {'above' if positive else 'of at least'} 0{limit}, not {value!r}."
        )


def switch(what: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ForetellError(f"{what} must be true or false, not {value!r}.")


class Unsupported(ForetellError):
    """The data cannot support a question. A fit notes the reason and goes on with the other questions."""
