"""Executors, which compute batches in this process, in local processes or on a Dask cluster."""

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Collection
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any

import cloudpickle

from camnet.experiments.processes import start_worker
from camnet.experiments.sweep.batch import Batch, Row
from camnet.experiments.version import code_hash
from camnet.sim.errors import InputError
from camnet.trackers.provenance import module_stamps

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
MAX_SHARING = 4
"""With more workers than this, the sweep's own process has enough to do in serving them."""
SHORT_SECONDS = 1.0
"""A batch that takes less may wait in the queue of a busy process."""
IDLE_SECONDS = 20
"""A local worker that has had nothing to do for this long exits."""
WORKER_WAIT_SECONDS = 60
"""How long a sweep waits for a new worker, once a cluster has lost its last."""

BatchFuture = Future[tuple[list[Row], float] | str]
"""A batch's rows and the seconds that they took, or why its worker could not compute it."""


class BatchExecutor:
    """Computes each batch in this process, as it is submitted. Subclasses use other processes."""

    worker_failures: tuple[type[BaseException], ...] = ()
    """The exceptions that mean that a worker died, so that its batch should be retried."""

    def capacity(self) -> int:
        """Return the number of batches to keep submitted at once. It is polled."""
        return 1

    def submit(self, batch: Batch) -> BatchFuture:
        """Start computing a batch."""
        future: BatchFuture = Future()
        future.set_result(batch.compute())
        return future

    def close(self) -> None:
        """Release the workers."""


class ProcessExecutor(BatchExecutor):
    """Computes batches in local processes.

    loky's pool needs no `__main__` guard in a user's script, and replaces itself if it breaks.
    """

    worker_failures = (BrokenExecutor,)

    def __init__(self, count: int, stamps: dict[str, str]) -> None:
        self._count, self._stamps = count, stamps
        self._pool: Any = None

    def capacity(self) -> int:
        return 2 * self._count

    def submit(self, batch: Batch) -> BatchFuture:
        from loky import get_reusable_executor

        start = {"initializer": start_worker, "initargs": (os.getpid(),), "env": ONE_THREAD}
        self._pool = get_reusable_executor(self._count, timeout=IDLE_SECONDS, **start)
        try:
            return _send(self._pool, batch, self._stamps)
        except BrokenExecutor as error:  # a worker died just now
            future: BatchFuture = Future()
            future.set_exception(error)
            return future

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)


class SharingExecutor(ProcessExecutor):
    """Counts a thread of this process as one of the workers, since that has nothing to import."""

    def __init__(self, count: int) -> None:
        super().__init__(count - 1, {})
        self._own: BatchFuture | None = None
        self._are_short = self._has_crashed = False

    def capacity(self) -> int:
        """A long batch must not queue for a process, as the thread may come free before that."""
        return 1 + self._count * (2 if self._are_short else 1)

    def submit(self, batch: Batch) -> BatchFuture:
        if self._has_crashed or (self._own and not self._own.done()):
            future = super().submit(batch)
        else:
            future = self._own = Future()
            threading.Thread(target=_compute_into, args=(future, batch), daemon=True).start()
        future.add_done_callback(self._note)
        return future

    def _note(self, future: BatchFuture) -> None:
        if future.cancelled() or future.exception():
            self._has_crashed = True  # so what killed a worker is not retried in this process
        elif not isinstance(result := future.result(), str):
            self._are_short = result[1] < SHORT_SECONDS


def _compute_into(future: BatchFuture, batch: Batch) -> None:
    try:
        future.set_result(batch.compute())
    except BaseException as error:
        future.set_exception(error)


class DaskExecutor(BatchExecutor):
    """Computes batches on a Dask cluster. Each batch carries its inputs, so no files are shared."""

    def __init__(self, address: str, stamps: dict[str, str]) -> None:
        self._address, self._stamps = address, stamps
        try:
            import distributed

            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except ModuleNotFoundError:
            raise InputError("`scheduler` needs Dask: pip install 'camnet[cluster]'") from None
        except (OSError, ValueError) as error:
            raise InputError(
                f"`scheduler` {address}: cannot connect ({error}); "
                "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
            ) from None
        logging.getLogger("distributed.client").addFilter(_is_no_cancellation)
        self._executor = self._client.get_executor(pure=False)
        self.worker_failures = (distributed.KilledWorker,)
        self._give_up_at: float | None = math.inf  # a first worker may take any time to come
        if not self._threads():
            logging.getLogger("camnet").warning("Waiting for a worker to join %s.", address)

    def capacity(self) -> int:
        """Return twice the cluster's threads. Raises an error once it has long had none."""
        if threads := self._threads():
            self._give_up_at = None
        elif self._give_up_at is None:
            self._give_up_at = time.monotonic() + WORKER_WAIT_SECONDS
            message = "%s has lost its last worker. Waiting %d s for another."
            logging.getLogger("camnet").warning(message, self._address, WORKER_WAIT_SECONDS)
        elif time.monotonic() > self._give_up_at:
            raise ConnectionError(f"{self._address} has no workers left; start one")
        return 2 * max(1, threads)

    def submit(self, batch: Batch) -> BatchFuture:
        return _send(self._executor, batch, self._stamps)

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, AttributeError):  # a client that has lost its scheduler has None for it
            raise ConnectionError("the connection to the scheduler was lost") from None

    def close(self) -> None:
        self._client.close()


def executor_for(count: int, scheduler: str | None, plugins: Collection[object]) -> BatchExecutor:
    """Return an executor on a Dask `scheduler`, or without one on `count` local workers."""
    if scheduler is None and count == 1:
        return BatchExecutor()
    if scheduler is None and count <= MAX_SHARING and not plugins:  # which might crash this process
        return SharingExecutor(count)
    stamps = {name: stamp for each in plugins for name, stamp in module_stamps(each).items()}
    return ProcessExecutor(count, stamps) if scheduler is None else DaskExecutor(scheduler, stamps)


def _send(executor: Executor, batch: Batch, stamps: dict[str, str]) -> BatchFuture:
    """Submit a batch to a worker, which first checks that it has this version of camnet."""

    # Nested so that it is pickled by value, and can run on a worker with another camnet or none.
    def compute_batch(packed: bytes, expected_hash: str, stamps: dict[str, str]) -> Any:
        advice = "install the same one everywhere, and restart the workers"
        try:
            from camnet.experiments import version

            if version.code_hash() != expected_hash:
                return f"has another version of camnet; {advice}"
            from camnet.experiments.sweep.batch import compute_sent
        except Exception as error:
            return f"has another version of camnet, or none ({error}); {advice}"
        return compute_sent(packed, stamps)

    return executor.submit(compute_batch, cloudpickle.dumps(batch), code_hash(), stamps)


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when a client is closed while it tries to reconnect."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
