"""From one folder of Parquet files to another, with Ray Data."""

import logging
import os
import shutil
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow
import ray.data
from ray.data.datasource.partitioning import Partitioning

from foretell.base.errors import ForetellError
from foretell.distributed.failures import plain_errors
from foretell.distributed.object_store import StoredObject, unpack
from foretell.distributed.ray_internals import serial_file_listing
from foretell.distributed.workers import RayWorkers

_BATCH = 20_000  # rows that a worker holds at once

Work = Callable[[pl.DataFrame, pl.Series], pl.DataFrame]
"""From some rows, and a number for each that tells it from all others, to their result."""


def map_parquet(workers: RayWorkers, work: Work, source: Path, files: list[Path], target: Path) -> None:
    """Write the result for the `files` in the folder `source`, partitioned like them. `target` appears when whole."""
    partitions = [name.partition("=")[0] for name in files[0].relative_to(source).parent.parts if "=" in name]
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    try:
        draft.mkdir()
        with plain_errors(), warnings.catch_warnings(), serial_file_listing():
            warnings.filterwarnings("ignore", "The maximum number of concurrent tasks")  # about Ray's own choice
            rows = ray.data.read_parquet(
                list(map(os.fspath, files)),
                partitioning=Partitioning("hive", os.fspath(source)),
                merge_schema=True,
                include_row_hash=True,
                file_extensions=None,
            )
            job = workers.sender.pack(work), draft
            results = rows.map_batches(_apply, fn_args=job, batch_size=_BATCH, batch_format="pyarrow")
            results.write_parquet(os.fspath(draft), partition_cols=partitions or None)
        draft.replace(target)
    except (OSError, pyarrow.ArrowException) as error:
        reason = str(getattr(error, "cause", error)).partition("\n")[0]
        raise ForetellError(f"Cannot turn {source} into {target}: {reason}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _apply(batch: Any, work: StoredObject, draft: Path) -> Any:
    if not draft.is_dir():  # the results would stay on this node's own disk
        raise ForetellError(f"A worker cannot see {draft.parent}. Use a folder that all nodes share.")
    rows = pl.DataFrame(batch)
    return unpack(work)(rows.drop("row_hash"), rows["row_hash"]).to_arrow()
