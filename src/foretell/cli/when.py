"""`foretell when`."""

import foretell as ft
from foretell.cli import options as opt
from foretell.cli.output import show


def when(
    model: opt.ModelFile,
    within: opt.Within,
    subject: opt.Subject = None,
    relation: opt.Relation = None,
    object: opt.Object = None,
    after: opt.After = "0",
    time: opt.Time = None,
    queries: opt.Queries = None,
    unknown: opt.Unknown = "error",
    output: opt.Output = opt.Format.table,
) -> None:
    """How likely an event is within a horizon, and when it will come. The object may be left out."""
    answer = ft.load(model).when(
        queries,
        subject=subject,
        relation=relation,
        object=object,
        within=within,
        after=after,
        time=time,
        unknown=unknown,
    )
    show(answer, output)
