"""The translation between names and integer ids."""

import copy
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

import numpy as np
import polars as pl

from foretell.base.arrays import Bools, Ints
from foretell.base.errors import ForetellError
from foretell.data.rows import UNKNOWN

_FEW = 256  # up to this many names, a Python loop beats a polars query
_UNFOLDED = 0, 0, pl.DataFrame(schema={"id": pl.Int64, "word": pl.String})
_ERASED = "\0"  # before the id, in place of a name that is gone


class Vocabulary:
    """Names in order of their ids. Each has a kind, 0 or 1; equal names of different kinds differ."""

    def __init__(self, noun: str, limit: int) -> None:
        self.noun = noun
        self.limit = limit
        self.names: list[str] = []
        self.kinds = bytearray()
        self.labels: dict[int, str] = {}
        self.labelled_kinds: set[int] = set()
        self._ids: tuple[dict[str, int], dict[str, int]] = ({}, {})
        self._labelled: dict[tuple[int, str], list[int]] = {}
        self._folded = _UNFOLDED

    def __len__(self) -> int:
        return len(self.names)

    def unseen(self, columns: Sequence[tuple[pl.Series, int]]) -> list[tuple[str, int]]:
        """The new (name, kind) pairs in parallel columns, row by row. Raises an error if they do not fit."""
        found: list[tuple[int, int, str, int]] = []
        for place, (column, kind) in enumerate(columns):
            rows: Iterable[int] = range(len(column))
            if len(column) > _FEW:
                firsts = column.arg_unique()
                rows, column = firsts.to_list(), column.gather(firsts)
            pairs = zip(rows, column.to_list(), strict=True)
            found += [(row, place, name, kind) for row, name in pairs if name not in self._ids[kind]]
        new = list(dict.fromkeys((name, kind) for _, _, name, kind in sorted(found)))
        if len(self) + len(new) > self.limit:
            raise ForetellError(f"The data has more than {self.limit:,} {self.noun} names, which is the limit.")
        return new

    def extend(self, new: Iterable[tuple[str, int]]) -> None:
        for name, kind in new:
            self._ids[kind][name] = len(self.names)
            self.names.append(name)
            self.kinds.append(kind)

    def label(self, name: str, kind: int, label: str) -> None:
        """Attach a readable label, by which the name can then be asked for. The first label stays."""
        found = self._ids[kind].get(name)
        if found is not None and found not in self.labels:
            self.labels[found] = label
            self.labelled_kinds.add(kind)
            self._labelled.setdefault((kind, label), []).append(found)

    def copy(self) -> "Vocabulary":
        other = copy.copy(self)
        other.names, other.kinds, other.labels = self.names.copy(), self.kinds.copy(), self.labels.copy()
        other._ids = self._ids[0].copy(), self._ids[1].copy()
        other._index_labels()
        return other

    def truncate(self, names: int, labels: int) -> None:
        """Go back to when there were so many names and labels, from wherever an interrupt left off."""
        for ids in self._ids:
            while ids and next(reversed(ids.values())) >= names:
                ids.popitem()
        del self.names[names:], self.kinds[names:]
        while len(self.labels) > labels:
            self.labels.popitem()
        self._index_labels()

    def rename(self, which: int, name: str) -> None:
        """Give an id a name that is not in use."""
        ids = self._ids[self.kinds[which]]
        del ids[self.names[which]]
        ids[name], self.names[which], self._folded = which, name, _UNFOLDED

    def erase(self, ids: Iterable[int]) -> None:
        """Drop the names and labels of these ids. The ids stay taken, since weights are filed under them."""
        for which in ids:
            self.rename(which, f"{_ERASED}{which}")
            self.labels.pop(which, None)
        self._index_labels()

    def _index_labels(self) -> None:
        self._labelled, self._folded = {}, _UNFOLDED
        for which, label in self.labels.items():
            self._labelled.setdefault((self.kinds[which], label), []).append(which)
        self.labelled_kinds = {kind for kind, _ in self._labelled}

    def meanings(self, name: str, kind: int = 0) -> list[int]:
        """The id of a name, or else the ids of all that have it as their label."""
        found = self._ids[kind].get(name)
        return self._labelled.get((kind, name), []) if found is None else [found]

    def encode(self, names: pl.Series, kind: int = 0) -> Ints:
        """Ids of exact names, UNKNOWN for others."""
        ids = self._ids[kind]
        if len(names) <= _FEW:
            return np.array([ids.get(name, UNKNOWN) for name in names.to_list()], np.int32)
        names = names.cast(pl.Categorical)
        firsts = names.arg_unique()
        codes = names.to_physical().to_numpy()
        table = np.empty(int(codes.max()) + 1, np.int32)
        table[codes[firsts.to_numpy()]] = [ids.get(name, UNKNOWN) for name in names.gather(firsts).to_list()]
        return table[codes]

    def find(self, name: str, kind: int = 0) -> int:
        """The id of a name, or of the only name with this label, or UNKNOWN."""
        found = self.meanings(name, kind)
        return found[0] if len(found) == 1 else UNKNOWN

    def decode(self, ids: Ints, name: str) -> pl.Series:
        return pl.Series(name, [self.names[i] if i >= 0 else None for i in ids.tolist()], pl.String)

    def display(self, which: int) -> str:
        """The label where there is one, and otherwise the name."""
        return self.labels.get(which) or self.names[which]

    def search(self, text: str, among: Bools, k: int) -> list[int]:
        """Ids whose name or label holds every word of `text`, in any case; failing that, those spelled like it."""
        table = self._words()
        table = table.filter(np.pad(among, (0, len(self) - len(among)))[table["id"].to_numpy()])
        word, wanted = pl.col("word"), text.strip().lower().replace("_", " ")[:200]
        holding = table.filter(word.str.contains(part, literal=True) for part in wanted.split() or [""])
        if holding.height:
            apart = ~word.str.contains(wanted, literal=True)
            best = holding.sort(~word.str.starts_with(wanted), apart, word.str.len_chars(), "id")
            return best["id"].unique(maintain_order=True).head(k).to_list()
        # difflib is slow, so it sees only the words that share most letter pairs with the text.
        pairs = list({wanted[i : i + 2] for i in range(len(wanted) - 1)} or {wanted})
        shared = word.str.extract_many(pairs, overlapping=True).list.len() / (word.str.len_chars() + len(wanted))
        shortlist = dict(table.top_k(500, by=shared).sort("id").select("word", "id").iter_rows())
        return list(dict.fromkeys(shortlist[near] for near in get_close_matches(wanted, shortlist, n=k)))

    def _words(self) -> pl.DataFrame:
        """The `id` and the folded `word` of every name and label. Only new ones are folded."""
        names, labels, table = self._folded
        if (names, labels) != (len(self), len(self.labels)):
            labelled = list(islice(self.labels, labels, None))
            words = pl.Series(self.names[names:] + [self.labels[i] for i in labelled], dtype=pl.String)
            folded = words.str.to_lowercase().str.replace_all("_", " ", literal=True)
            ids = pl.Series([*range(names, len(self)), *labelled], dtype=pl.Int64)
            table = pl.concat([table, pl.DataFrame({"id": ids, "word": folded})], rechunk=table.n_chunks() > _FEW)
            self._folded = len(self), len(self.labels), table
        return table

    def to_polars(self) -> pl.DataFrame:
        labels = pl.repeat(None, len(self), dtype=pl.String, eager=True)
        if self.labels:
            labels.scatter(list(self.labels), list(self.labels.values()))
        columns = {"name": self.names, "kind": np.array(self.kinds, np.uint8), "label": labels}
        return pl.DataFrame(columns, {"name": pl.String, "kind": pl.UInt8, "label": pl.String})

    def restore(self, table: pl.DataFrame) -> None:
        """Fill an empty vocabulary from what `to_polars` gave."""
        self.names, self.kinds = table["name"].to_list(), bytearray(table["kind"].cast(pl.UInt8).to_numpy())
        for kind, ids in enumerate(self._ids):
            own = np.flatnonzero(table["kind"].to_numpy() == kind).tolist()
            ids.update(zip(map(self.names.__getitem__, own), own, strict=True))
        for name, kind, label in table.drop_nulls("label").iter_rows():
            self.label(name, kind, label)
