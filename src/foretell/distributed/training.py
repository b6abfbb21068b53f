"""One PyTorch loop on several workers at once, under Ray Train.

The caller's process receives each state and writes its own checkpoints, so the nodes need no shared disk.
"""

import logging
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from foretell.base.errors import ForetellError
from foretell.distributed.failures import RETRIES
from foretell.distributed.object_store import StoredObject, unpack

_POLL_SECONDS = 0.5


@ray.remote(num_cpus=0)
class _LatestState:
    """The newest state, from which the workers start, and start again after one has died."""

    def __init__(self, state: Any) -> None:
        self.number, self.state = 0, state

    def put(self, state: Any) -> None:
        self.number, self.state = self.number + 1, state

    def after(self, number: int) -> tuple[int, Any]:
        return self.number, self.state if self.number > number else None


def run_data_parallel(work: StoredObject, state: Any, size: int, gpu: bool) -> Iterator[Any]:
    """Run the generator `work(state)` on `size` workers in one process group, and yield rank 0's states.

    Of states that come in quick succession some are skipped, but never the last.
    """
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    latest = _LatestState.options(scheduling_strategy=here).remote(state)  # type: ignore[attr-defined]
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="foretell-", ignore_cleanup_errors=True) as storage:
        trainer = DataParallelTrainer(
            _train_worker,
            train_loop_config={"work": work, "latest": latest, "gpu": gpu},
            scaling_config=ray.train.ScalingConfig(num_workers=size, use_gpu=gpu),
            run_config=ray.train.RunConfig(storage_path=storage, failure_config=ray.train.FailureConfig(RETRIES)),
        )
        # On the main thread, `fit` would also take over Ctrl+C for good.
        pool, seen, ended = ThreadPoolExecutor(1), 0, False
        running = pool.submit(trainer.fit)
        try:
            while not ended:
                ended = bool(wait([running], _POLL_SECONDS).done)
                seen, state = ray.get(latest.after.remote(seen))
                if state is not None:
                    yield state
            if mistake := running.result().return_value:
                raise mistake
        finally:
            ray.kill(latest)
            pool.shutdown(wait=False)


def _train_worker(job: dict[str, Any]) -> Exception | None:
    from torch import distributed

    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    # TorchTrainer's rendezvous store would listen on every interface. This one keeps to the node's own address.
    address, descriptor = None, None
    if not rank:
        host = ray.util.get_node_ip_address()
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        address, descriptor = listener.getsockname()[:2], listener.detach()
    host, port = broadcast_from_rank_zero(address)
    store = distributed.TCPStore(host, port, size, not rank, master_listen_fd=descriptor)  # type: ignore[attr-defined]
    distributed.init_process_group("nccl" if job["gpu"] else "gloo", store=store, rank=rank, world_size=size)
    try:
        for state in unpack(job["work"])(ray.get(job["latest"].after.remote(-1))[1]):
            if not rank:
                ray.get(job["latest"].put.remote(state))
    except ForetellError as mistake:  # returned, because Ray Train would try again
        if rank:
            raise
        return mistake
    distributed.destroy_process_group()
    return None
