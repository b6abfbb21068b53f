"""python -m benchmarks --data FOLDER [NAME ...] [KEY=VALUE ...]"""

import argparse
import inspect
import pkgutil
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import polars as pl

from benchmarks._timing import in_new_process
from foretell.cli.options import assignments
from foretell.results.text import cells

NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name[0] != "_"]


def markdown(table: pl.DataFrame) -> str:
    columns = cells(table)
    rule = ["--:" if table.schema[name].is_numeric() else "---" for name in columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, rule, *zip(*columns.values(), strict=True)))


def runner(name: str) -> Callable[..., dict[str, pl.DataFrame]]:
    return import_module(f"benchmarks.{name}").run


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Print the tables of the docs, as Markdown.")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder with the data sets")
    parser.add_argument("what", nargs="*", help=f"any of {', '.join(NAMES)} (default: all), and options as KEY=VALUE")
    arguments = parser.parse_intermixed_args()
    options = assignments([word for word in arguments.what if "=" in word])
    names = [word for word in arguments.what if "=" not in word] or NAMES
    for name in names:
        if name not in NAMES:
            parser.error(f"there is no benchmark {name}")
        if unknown := options.keys() - inspect.signature(runner(name)).parameters.keys():
            parser.error(f"{name} has no option {', '.join(unknown)}")
    for name in names:
        began = time.perf_counter()
        tables = in_new_process(runner(name), arguments.data, **options)
        print(f"\n## {name}, in {time.perf_counter() - began:.0f} s")
        for title, table in tables.items():
            print(f"\n### {title}\n\n{markdown(table)}", flush=True)


if __name__ == "__main__":
    main()
