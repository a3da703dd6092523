"""Stopping between steps on Ctrl-C or SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupted(KeyboardInterrupt):
    """The run stopped on a signal, after saving a checkpoint."""

    def __init__(self, step: int, number: int) -> None:
        super().__init__(f"Stopped and saved after step {step:,}. The same command goes on from there.")
        self.exit_code = 128 + number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals that arrive, instead of acting on them. A second Ctrl-C interrupts at once."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def note(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
