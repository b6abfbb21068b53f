"""`foretell check`."""

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def check(
    model: opt.ModelFile,
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    time: opt.Time = None,
    queries: opt.Queries = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """Is this fact true?"""
    answer = ft.load(model).check(
        queries, subject=subject, relation=relation, object=object, time=time, unknown=unknown
    )
    show(answer, output)
