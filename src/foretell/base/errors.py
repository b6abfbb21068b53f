"""The one error that a user's mistake raises."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Real
from typing import Any, Self


class ForetellError(Exception):
    """Something in the input or the request is wrong. The message names the cause.

    Attributes:
        field: The option or column at fault, if there is one.
        row: The row at fault, if there is one: of a source as its messages count them, or of the queries from 0.
        place: Where the fault is, in words, such as "Query 3". The message begins with it.
        problem: The rest of the message.
    """

    def __init__(self, message: str, field: str | None = None, row: int | None = None) -> None:
        super().__init__(message)
        self.problem, self.field, self.row, self.place = message, field, row, ""

    def at(self, place: str, row: int | None) -> Self:
        """This error, located by a caller that knows where its input came from."""
        self.place, self.row = place, row
        self.args = (f"{place}: {self.problem}" if place else self.problem,)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Not through __init__, whose parameters differ among the subclasses.
        return Exception.__new__, (type(self), *self.args), vars(self)


@contextmanager
def blaming(field: str, *instead_of: str) -> Iterator[None]:
    """Put an error in this block down to `field`, if it names no field or one of `instead_of`."""
    try:
        yield
    except ForetellError as error:
        if error.field in (None, *instead_of):
            error.field = field
        raise


def choose(what: str, given: str, options: Iterable[str], field: str | None = None) -> str:
    """Return `given` if it is one of `options`, and otherwise raise an error that lists them.

    Args:
        field: The option at fault, where `what` is not its name.
    """
    options = list(options)
    if given in options:
        return given
    near = get_close_matches(str(given), options, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise ForetellError(f"Unknown {what} {given!r}.{hint} Choose from: {', '.join(options)}.", field or what)


def whole_number(what: str, value: object, least: int = 1, most: float | None = None) -> int:
    """Return `value` as an int, or raise an error if it is no whole number from `least` to `most`.

    By default, anything but a seed has to fit 64 bits.
    """
    if most is None:
        most = math.inf if what == "seed" else 2**63 - 1
    index = getattr(value, "__index__", None)
    if index is None or isinstance(value, bool) or index() < least:
        raise ForetellError(f"{what} must be a whole number of at least {least}, not {value!r}.", what)
    if index() > most:
        raise ForetellError(f"{what} must be at most {most:,}, not {index():,}.", what)
    return index()


def number(what: str, value: Any, most: float = math.inf, positive: bool = False) -> None:
    """Raise an error unless `value` is a finite number from 0 to `most`, and with `positive` not 0."""
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= most and (value or not positive)):
        limit = "" if math.isinf(most) else f" and at most {most:,g}"
        raise ForetellError(
            f"{what} must be a number {'above' if positive else 'of at least'} 0{limit}, not {value!r}.", what
        )


def switch(what: str, value: object) -> None:
    if not isinstance(value, bool):
        raise ForetellError(f"{what} must be true or false, not {value!r}.", what)


class Unsupported(ForetellError):
    """The data cannot support a question. A fit notes the reason and goes on with the other questions."""
