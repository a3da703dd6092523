"""Work done ahead of its consumer."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Result = TypeVar("Result")


def map_ahead(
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
