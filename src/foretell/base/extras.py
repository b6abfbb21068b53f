"""The optional dependencies, and how a user gets them."""

from importlib.util import find_spec

from foretell.base.errors import ForetellError

_EXTRAS = {
    "neural": ("PyTorch", ("torch",)),
    "ray": ("Ray", ("ray", "pyarrow", "pandas")),
    "sql": ("database drivers", ("sqlalchemy", "duckdb")),
}


def require_extra(extra: str, needed_by: str) -> None:
    """Raise `missing_extra` unless the extra's modules are installed. None of them is imported."""
    if not all(map(find_spec, _EXTRAS[extra][1])):
        raise missing_extra(extra, needed_by)


def missing_extra(extra: str, needed_by: str) -> ForetellError:
    return ForetellError(
        f"{needed_by} needs {_EXTRAS[extra][0]}. "
        f'Install Foretell with its {extra} extra, from its folder: pip install ".[{extra}]"'
    )
