"""One draw of a world: its events in a user's names and times, and questions with their true answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from zlib import crc32

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from foretell.base.arrays import Array, Bools, Floats, Ints
from foretell.base.errors import choose
from foretell.data.events import Events
from foretell.data.reading import read
from foretell.data.worlds.axis import TimeAxis
from foretell.data.worlds.processes import Future, Process
from foretell.data.worlds.scenarios import SCENARIOS, Setup, Triples

AMPLE = 20_000
_PILOT_SUBJECTS = 40
_QUERIES = {"repeat": 200, "first-time": 600, "likely": 100, "open": 100}
_PREFIXES = {"bipartite": ("", ""), "one kind": ("e", "e")}


@dataclass(frozen=True)
class World:
    name: str
    seed: int
    layout: str
    axis: TimeAxis
    series: pl.DataFrame
    """The subject, the relation if the world has any, and the object of each series of the process."""
    process: Process
    counts: Array
    """(series, steps), which go on beyond the record."""
    now: int
    """The steps in the record."""
    horizon: int

    def __str__(self) -> str:
        relations = f"relations: {self.series['relation'].n_unique()}" if "relation" in self.series else None
        size = f"{len(self.log):,} events in {self.now}{self.axis.unit or ' steps'}"
        traits = filter(None, (size, self.axis.resolution, self.axis.zone, self.layout, relations))
        return f"{self.name} {self.seed}: {', '.join(traits)}"

    @property
    def until(self) -> Any:
        """The time at which the record ends, and at which all questions are asked."""
        return self.axis.starts[self.now]

    @cached_property
    def log(self) -> pl.DataFrame:
        """The recorded events, with `step` in place of a time and the subject always first."""
        series, step = np.nonzero(self.counts[:, : self.now])
        series, step = (np.repeat(values, self.counts[series, step]) for values in (series, step))
        moment = step + self._rng("moments").random(len(step))
        return self.series[series].with_columns(step=moment).sort("step")

    @cached_property
    def events(self) -> Events:
        table = self.log.drop("step").with_columns(time=self.axis.times(self.log["step"].to_numpy()))
        if self.layout == "undirected":
            swap = pl.when(pl.Series(self._rng("ends").random(len(table)) < 0.5))
            table = table.with_columns(
                subject=swap.then("object").otherwise("subject"), object=swap.then("subject").otherwise("object")
            )
        return read(table, bipartite=self.layout == "bipartite", undirected=self.layout == "undirected")

    @cached_property
    def windows(self) -> list[tuple[int, int]]:
        """Pairs of `after` and `within`, in steps. `axis.duration` writes them for a question."""
        rng, third = self._rng("windows"), self.horizon // 3
        short, delay, long_delay = map(int, rng.integers([2, 1, third], [third + 1, third + 1, self.horizon]))
        return [(0, 1), (0, short), (0, self.horizon), (delay, 2), (long_delay, third)]

    @cached_property
    def queries(self) -> pl.DataFrame:
        """Triples of known names, each with its `kind`.

        "repeat", "first-time" and "open" (no object) are even samples. "likely" ones are drawn by their true chance,
        because an even sample can miss the few that are due.
        """
        rng, names = self._rng("queries"), self.series.columns
        seen = self.log.select(names).unique(maintain_order=True)
        known = {name: seen[name].unique(maintain_order=True) for name in names}
        mixed = pl.DataFrame(
            values.gather(rng.integers(len(values), size=3 * _QUERIES["first-time"])) for values in known.values()
        )
        if self.layout == "one kind":
            mixed = mixed.filter(pl.col("subject") != pl.col("object"))
        chance = 1 - self._future.silence(0)[:, self.horizon - 1]
        likely = self.series.filter(self._askable & (rng.random(len(chance)) < chance))
        pools = {
            "repeat": seen,
            "first-time": mixed.unique(maintain_order=True).join(seen, names, "anti", maintain_order="left"),
            "likely": likely,
            "open": seen.drop("object").unique(maintain_order=True),
        }
        samples = [
            pool[rng.permutation(len(pool))[: _QUERIES[kind]]].with_columns(kind=pl.lit(kind))
            for kind, pool in pools.items()
        ]
        return pl.concat(samples, how="diagonal")

    def truth(self, after: int, within: int, queries: pl.DataFrame | None = None) -> pl.DataFrame:
        """The queries, with the true `chance` and expected `count` in a window of steps, and how many then `came`."""
        queries = self.queries if queries is None else queries
        members, future = self._members(queries), self._future
        silence = np.exp(members @ _log(future.silence(after)[:, within - 1]))
        if future.subject_silence:
            whole = future.subject_silence(after)[:, within - 1]
            shares = np.repeat(_log(whole) / (each := len(self.series) // len(whole)), each)
            silence = np.where(queries["object"].is_null().to_numpy(), np.exp(members @ shares), silence)
        count = members @ future.counts[:, after : after + within].sum(axis=1)
        came = members @ self.counts[:, self.now + after : self.now + after + within].sum(axis=1)
        return queries.with_columns(chance=1 - silence, count=count, came=came)

    def who(self, side: Literal["subject", "object"], next: bool = False) -> pl.DataFrame:
        """The true `chance` of each known value of `side`, given the other parts. Unlisted values have none.

        It is the share among the events of the coming step, or with `next` the chance of being the first to come.
        Questions are left out if no such event can come in that step, or if the first may be a long way off.
        """
        given = [name for name in self.series.columns if name != side]
        members, future = self._members(self.series.select(given).unique(maintain_order=True)), self._future
        if not next:
            weight, least = future.counts[:, 0] * self._exists, 1e-3
        elif future.first is not None and side == "object":
            weight, least = future.first, 1e-3
        else:
            weight, least = _first_to_come(members, future.silence(0), future.single), 0.95
        total = members.T @ (members @ weight)
        found = self.series.with_columns(chance=weight / np.maximum(total, least))
        return found.filter(self._askable & (total >= least) & (weight > 0))

    @cached_property
    def _future(self) -> Future:
        return self.process.forecast(self.counts[:, : self.now], 2 * self.horizon)

    @cached_property
    def _exists(self) -> Bools:
        return _exists(self.series, self.layout)

    @cached_property
    def _askable(self) -> Bools:
        """The series whose names are all in the record."""
        known = pl.all_horizontal(pl.col(name).is_in(self.log[name].implode()) for name in self.series.columns)
        return self.series.select(known).to_series().to_numpy() & self._exists

    def _members(self, queries: pl.DataFrame) -> csr_array:
        """(queries, series): 1 where a series matches. A null object matches any."""
        series, asked = self.series.with_row_index("series").filter(self._exists), queries.with_row_index("query")
        names = [name for name in self.series.columns if name in queries]
        pairs = asked.join(series, names).select("query", "series")
        if "object" in names:
            open_ended = asked.filter(pl.col("object").is_null())
            if len(open_ended):
                pairs = pl.concat([pairs, open_ended.join(series, names[:-1]).select("query", "series")])
        return csr_array((np.ones(len(pairs)), tuple(pairs.to_numpy().T)), (len(queries), len(self.series)))

    def _rng(self, purpose: str) -> np.random.Generator:
        return _rng(self.name, self.seed, purpose)


def draw(name: str, seed: int = 0, events: int = AMPLE, resolution: str | None = None) -> World:
    """A world with about so many events. The seed chooses its laws, span, layout and, unless given, resolution."""
    scenario, rng = SCENARIOS[choose("world", name, tuple(SCENARIOS))], _rng(name, seed, "form")
    steps, layout = int(rng.integers(*scenario.steps)), str(rng.choice(scenario.layouts))
    relations, drawn = int(rng.choice([0, 0, 1, 2, 3])), str(rng.choice(scenario.resolutions))
    resolution = choose("resolution", resolution or drawn, scenario.resolutions)
    axis = TimeAxis.draw(rng, resolution, steps + 3 * scenario.horizon, scenario.unit)

    def simulate(subjects: int) -> tuple[pl.DataFrame, Process, Array]:
        laws, members = _rng(name, seed, "laws"), _rng(name, seed, "members")
        setup = Setup(laws, members, axis, subjects, max(relations, 1), min(1, events / AMPLE) ** 0.4)
        triples, process = scenario.build(setup)
        series, counts = _named(triples, layout, relations > 0), process.simulate(members, axis.steps)
        counts[~_exists(series, layout)] = 0
        return series, process, counts

    each = simulate(_PILOT_SUBJECTS)[2][:, :steps].sum() / _PILOT_SUBJECTS
    series, process, counts = simulate(max(3, round(events / each)))
    # The record ends with a step that has an event, which is where a fit takes it to end.
    now = steps + 1 + int(counts[:, steps : steps + scenario.horizon].any(axis=0).argmax())
    return World(name, seed, layout, axis, series, process, counts, now, scenario.horizon)


def _rng(name: str, seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, crc32(f"{name} {purpose}".encode())])


def _named(triples: Triples, layout: str, with_relations: bool) -> pl.DataFrame:
    def names(prefix: str, ids: Ints) -> pl.Series:
        return prefix + pl.Series(ids).cast(pl.String)

    subject, object = _PREFIXES.get(layout, ("s", "o"))
    relation = {"relation": names("r", triples.relation)} if with_relations else {}
    return pl.DataFrame(
        {"subject": names(subject, triples.subject), **relation, "object": names(object, triples.object)}
    )


def _exists(series: pl.DataFrame, layout: str) -> Bools:
    """Nobody meets itself."""
    return (series["subject"] != series["object"]).to_numpy() | (layout == "bipartite")


def _log(chances: Floats) -> Floats:
    return np.log(np.clip(chances, 1e-12, 1))


def _first_to_come(members: csr_array, silence: Floats, single: bool) -> Floats:
    """For independent series, each in one group: the chance that a series has its group's first event.

    Within a step, events fall at even random moments. Gauss-Legendre quadrature shares out each step's chance.
    """
    logs = _log(silence)
    hazard = np.maximum(-np.diff(logs, axis=1, prepend=0), 0)
    ends = -np.diff(np.exp(members @ logs), axis=1, prepend=1)
    share = hazard
    if single:
        chance, share = -np.expm1(-hazard), np.zeros_like(hazard)
        for node, weight in zip(*np.polynomial.legendre.leggauss(4), strict=True):
            waiting = 1 - chance * (node + 1) / 2
            share += weight * chance / waiting * (members.T @ np.exp(members @ np.log(waiting)))
    return (share * (members.T @ (ends / np.maximum(members @ share, 1e-300)))).sum(axis=1)
