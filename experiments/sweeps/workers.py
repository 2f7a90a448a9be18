"""Where batches are computed: in this process, in local processes, or on a Dask cluster."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any, Protocol

import cloudpickle

from camnet.experiments.sweeps.batch import Batch, Row, compute_sent
from camnet.experiments.version import code_hash
from camnet.sim.errors import InputError

MAX_WORKERS = 1024
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
IDLE_SECONDS = 20
"""A local worker that has had nothing to do for this long exits, even if its sweep was killed."""

Pending = Future[tuple[list[Row], float]]


class Workers(Protocol):
    deaths: tuple[type[BaseException], ...]
    """What a batch raises when it was its worker that failed, and not the batch."""

    def capacity(self) -> int:
        """How many batches to keep in flight."""

    def submit(self, batch: Batch) -> Pending: ...

    def close(self) -> None: ...


class ThisProcess:
    deaths: tuple[type[BaseException], ...] = ()

    def capacity(self) -> int:
        return 1

    def submit(self, batch: Batch) -> Pending:
        future: Pending = Future()
        future.set_result(batch.compute())
        return future

    def close(self) -> None:
        pass


class LocalProcesses:
    """loky's pool needs no `__main__` guard in a user's script, and replaces itself if broken."""

    deaths: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: Any = None

    def capacity(self) -> int:
        return 2 * self._count

    def submit(self, batch: Batch) -> Pending:
        from loky import get_reusable_executor

        self._pool = get_reusable_executor(
            self._count,
            timeout=IDLE_SECONDS,
            initializer=_leave_ctrl_c_to_the_sweep,
            env=ONE_THREAD,
        )
        return _send(self._pool, batch)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)


class DaskCluster:
    """Each batch carries its scenario, recorded paths and plugin, so no files are shared."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError:
            raise InputError("--scheduler needs Dask: pip install 'camnet[cluster]'") from None
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {address}: cannot connect ({error}); "
                "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
            ) from None
        self._executor = self._client.get_executor(pure=False)
        self.deaths: tuple[type[BaseException], ...] = (distributed.KilledWorker,)
        if not self._client.nthreads():
            logging.getLogger("camnet").warning("Waiting for a worker to join %s.", address)

    def capacity(self) -> int:
        return 2 * max(1, sum(self._client.nthreads().values()))

    def submit(self, batch: Batch) -> Pending:
        return _send(self._executor, batch)

    def close(self) -> None:
        self._client.close()


def check_workers(count: int) -> None:
    if not (isinstance(count, int) and 1 <= count <= MAX_WORKERS):
        raise InputError(f"--workers must be a whole number from 1 to {MAX_WORKERS}, not {count}")


@contextmanager
def hire(count: int, scheduler: str | None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at an address, or else `count` local ones."""
    workers: Workers
    if scheduler is not None:
        workers = DaskCluster(scheduler)
    else:
        workers = LocalProcesses(count) if count > 1 else ThisProcess()
    try:
        yield workers
    finally:
        workers.close()


def _send(executor: Executor, batch: Batch) -> Pending:
    return executor.submit(compute_sent, cloudpickle.dumps(batch), code_hash())


def _leave_ctrl_c_to_the_sweep() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
