"""How a command speaks on stderr: notes, warnings, and errors with no traceback."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec

import typer

from kg.errors import InputError

Arguments = ParamSpec("Arguments")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from ernie_kit.progress import console

        prefix, style = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}.get(
            record.levelno, ("", None)
        )
        console.print(prefix + record.getMessage(), style=style, soft_wrap=True)


def reported(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        from safetensors import SafetensorError

        from ernie_kit.progress import log
        from masking import PluginError

        handler, level = _Handler(), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise  # `| head` has read enough; Typer ends quietly.
        except (InputError, PluginError, OSError, SafetensorError) as error:
            log.error("%s", error)
            raise typer.Exit(1) from error
        except KeyboardInterrupt as stop:
            log.info("%s", str(stop) or "Stopped. The same command goes on from what was saved.")
            raise typer.Exit(getattr(stop, "exit_code", 130)) from stop
        finally:
            log.removeHandler(handler)
            log.setLevel(level)

    return run
