"""Kill the service at random moments of posts, revisions and checkpoints, and count what was lost or doubled."""

import http.client
import itertools
import random
import tempfile
import threading
import time
import zipfile
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import polars as pl

import foretell as ft
from benchmarks._serving import Client, Server, encoded, serving

FAULTS = ("lost", "doubled", "partial", "revisions undone", "traces")

_POSTERS = 2
_GONE = (OSError, http.client.HTTPException)


class Ledger:
    """What the clients know. Each event has an object of its own, which names its batch."""

    def __init__(self, seed: int) -> None:
        self.sizes: dict[int, int] = {}
        self.acknowledged: set[int] = set()
        self.checkpointing = False
        self.random = random.Random(seed)
        self._numbers = itertools.count()
        self.steps: list[int] = []
        """For each patient, how many of its `_steps` were acknowledged."""

    @property
    def unanswered(self) -> set[int]:
        return self.sizes.keys() - self.acknowledged

    def post(self, client: Client, batch: int) -> bool:
        """Whether the service had the batch already."""
        events = [{"subject": "posted", "object": f"{batch}/{i}", "time": 5} for i in range(self.sizes[batch])]
        duplicate = client.call("events", encoded(events=events, key=str(batch)))["duplicate"]
        self.acknowledged.add(batch)
        return duplicate

    def keep_posting(self, server: Server) -> None:
        with closing(Client(server)) as client, suppress(*_GONE):
            for batch in self._numbers:
                self.sizes[batch] = self.random.randint(1, 20)
                self.post(client, batch)

    def keep_revising(self, server: Server) -> None:
        with closing(Client(server)) as client, suppress(*_GONE):
            while True:
                self.steps.append(0)
                for name, body, _ in _steps(len(self.steps) - 1):
                    client.call(name, encoded(**body))
                    self.steps[-1] += 1

    def keep_checkpointing(self, server: Server) -> None:
        with closing(Client(server)) as client, suppress(*_GONE):
            while True:
                time.sleep(self.random.uniform(0, 0.04))
                self.checkpointing = True
                client.call("checkpoint", b"")
                self.checkpointing = False

    def audit(self, path: Path) -> Counter[str]:
        table = ft.load(path).events.table
        found = Counter(table.filter(subject="posted")["object"].to_list())
        undone, traces, content = 0, 0, _all_bytes(path.parent)
        for patient, done in enumerate(self.steps):
            states = [set(), *(state for _, _, state in _steps(patient))]
            objects = table.filter(subject=_name(patient))["object"].to_list()
            # The step that was under way may have taken effect, but only as a whole.
            undone += sorted(objects) not in map(sorted, states[done : done + 2])
            traces += done == len(states) - 1 and _name(patient).encode() in content
        present = Counter(int(name.partition("/")[0]) for name in found)
        return Counter(
            lost=sum(self.sizes[batch] - present[batch] for batch in self.acknowledged),
            doubled=found.total() - len(found),
            partial=sum(present[batch] not in (0, self.sizes[batch]) for batch in self.unanswered),
            traces=traces,
            **{"revisions undone": undone},
        )


def _name(patient: int) -> str:
    return f"patient {patient};"


def _steps(patient: int) -> list[tuple[str, dict, set[str]]]:
    """Requests about one subject, each with the objects that it has afterwards. Its time is its own."""
    name, time = _name(patient), 10 + (patient + 1) / 2**14
    a, b, c, d, e = (f"{letter}{patient}" for letter in "abcde")

    def events(*objects: str) -> list[dict]:
        return [{"subject": name, "object": each, "time": time} for each in objects]

    return [
        ("events", {"events": events(a, b, c)}, {a, b, c}),
        ("sync", {"events": events(a, b, d)}, {a, b, d}),
        ("remove", {"subject": name, "object": [a, d]}, {b}),
        ("rename", {"names": {b: e}}, {e}),
        ("forget", {"names": name}, set()),
    ]


def _all_bytes(folder: Path) -> bytes:
    """Of every file, and the model's names as they are before packing."""
    with zipfile.ZipFile(folder / "model.foretell") as model:
        names = pl.read_parquet(model.read("entities.parquet")).write_csv().encode()
    return names + b"".join(file.read_bytes() for file in folder.iterdir() if file.is_file())


def run(data: Path | None = None, kills: int = 100, seed: int = 0) -> dict[str, pl.DataFrame]:
    """It needs no data. After each kill the store is audited, and unanswered batches are sent again."""
    ledger, faults, seen = Ledger(seed), Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.foretell"
        ft.fit([{"subject": f"s{i % 3}", "object": f"s{i % 7}", "time": i} for i in range(60)], "frequency").save(path)
        for life in range(int(kills) + 1):
            with serving(path) as server:
                with closing(Client(server)) as client:
                    client.call("health")
                    seen["retries that were already in"] += sum(ledger.post(client, b) for b in ledger.unanswered)
                if life < int(kills):
                    seen["with a checkpoint requested"] += _kill_at_work(server, ledger)
                    seen["while the file was being written"] += any(path.parent.glob(".*.tmp"))
            faults |= ledger.audit(path)
    row = {"kills": int(kills), **seen, "acknowledged events": sum(map(ledger.sizes.get, ledger.acknowledged))}
    row["acknowledged revisions"] = sum(max(done - 1, 0) for done in ledger.steps)
    return {"Kills": pl.DataFrame([row | {name: faults[name] for name in FAULTS}])}


def _kill_at_work(server: Server, ledger: Ledger) -> bool:
    ledger.checkpointing = False
    jobs = [ledger.keep_posting] * _POSTERS + [ledger.keep_revising, ledger.keep_checkpointing]
    threads = [threading.Thread(target=job, args=(server,)) for job in jobs]
    before = len(ledger.acknowledged), sum(ledger.steps)
    for thread in threads:
        thread.start()
    while (len(ledger.acknowledged) == before[0] or sum(ledger.steps) < before[1] + 2) and all(
        t.is_alive() for t in threads
    ):
        time.sleep(0.005)
    time.sleep(ledger.random.uniform(0, 0.3))
    checkpointing = ledger.checkpointing
    server.process.kill()
    for thread in threads:
        thread.join()
    return checkpointing
