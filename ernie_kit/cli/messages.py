"""How a command speaks on stderr: notes, warnings, and errors with no traceback."""

import codecs
import functools
import io
import logging
import sys
from collections.abc import Callable
from typing import ParamSpec

import typer

from kg.errors import InputError

Arguments = ParamSpec("Arguments")
_PLAIN_SIGNS = {"⟦": "[[", "⟧": "]]", "⟨": "<", "⟩": ">", "·": "."}


def tolerate_any_encoding() -> None:
    """A character that the terminal's encoding lacks is printed as a plain sign, or as its escape."""
    codecs.register_error("ernie-kit", _stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ernie-kit")


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _PLAIN_SIGNS.get(character, ascii(character)[1:-1]), error.start + 1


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

        handler = _Handler()
        level = log.level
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
