"""Worker processes, and work done ahead of its consumer."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager


@contextmanager
def worker_pool(
    workers: int, start: Callable[[], None] | None = None, env: dict[str, str] | None = None
) -> Iterator[Executor]:
    """Processes that end with the block, or with this process if it is killed. Each calls `start` first."""
    import loky  # Unlike the standard pool, it does not run the user's script again in each worker.

    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(), start), env=env
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int, start: Callable[[], None] | None) -> None:
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if start:
        start()


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise work on, and keep its locks."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def map_ahead[Result](
    executor: Executor, function: Callable[..., Result], items: Iterable[object], ahead: int, *shared: object
) -> Iterator[Result]:
    """`map`, in order, with at most `ahead` items in flight. `Executor.map` would read all items at once.

    Any `shared` arguments go before the item.
    """
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(executor.submit(function, *shared, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
