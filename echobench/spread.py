"""The one way to spread work: over this computer's cores, or over a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from echobench.errors import EchobenchError, InputError

CONNECT_SECONDS = 10
Item = TypeVar("Item")
Result = TypeVar("Result")
_Pool = tuple[Callable[..., Any], int]
Progress = Callable[[int, int], None]
"""Called now and then with how many steps are done, and how many there are."""


def spread(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    cluster: str | None = None,
    workers: int | None = None,
) -> Iterator[Result]:
    """`work(item)` for each item, in order. Only a few results wait at any time.

    `cluster` is the address of a Dask scheduler, whose workers have echobench and see the same
    files. Without one, up to `workers` processes start here. They never import the calling
    script, so it needs no `if __name__ == "__main__"`.
    """
    from joblib import cpu_count

    count = min(workers or len(items), cpu_count(), len(items))
    if not cluster and count <= 1:
        yield from map(work, items)
        return
    with _dask(cluster) if cluster else _local(count) as (submit, count):
        waiting: deque[Any] = deque()
        for item in items:
            waiting.append(submit(work, item))
            if len(waiting) > 3 * count:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def _local(count: int) -> Iterator[_Pool]:
    from joblib.externals import loky

    threads = str(max(1, (os.cpu_count() or 1) // count))
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
    # Otherwise glibc hands freed memory back after each item, and faults it in again for the next.
    limits["MALLOC_TOP_PAD_"] = str(2**25)
    pool = loky.ProcessPoolExecutor(
        count, env=limits, initializer=_end_with, initargs=[os.getpid()]
    )
    futures: deque[Any] = deque(maxlen=4 * count)

    def submit(work: Callable[[Any], Any], item: Any) -> Any:
        futures.append(pool.submit(work, item))
        return futures[-1]

    try:
        yield submit, count
    except loky.BrokenProcessPool:
        raise EchobenchError("a worker process died, perhaps for lack of memory") from None
    finally:
        pool.shutdown(kill_workers=not all(future.done() for future in futures))


def _end_with(parent_id: int) -> None:
    """A worker whose parent was killed would otherwise wait for work for ever."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _dask(address: str) -> Iterator[_Pool]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('a cluster needs Dask: pip install "echobench[dask]"') from None
    connect: Any = Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError:
        raise InputError(f"{address!r} is not an address such as tcp://HOST:8786") from None
    except OSError:
        raise EchobenchError(f"no Dask scheduler answers at {address}") from None

    def submit(work: Callable[[Any], Any], item: Any) -> Any:
        # Dask would search a list or tuple argument for tasks and keys of its own.
        return client.submit(lambda: work(item), pure=False)

    with client:
        try:
            yield submit, max(sum(client.nthreads().values()), 8)
        except KilledWorker:
            raise EchobenchError(f"a worker of {address} died") from None
