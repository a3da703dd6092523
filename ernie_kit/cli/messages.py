"""What a command writes on stderr: notes, warnings, and errors without a traceback."""

import codecs
import functools
import io
import logging
import sys
from collections.abc import Callable

import typer

from kg.errors import InputError

_PLAIN_SIGNS = {"⟦": "[[", "⟧": "]]", "⟨": "<", "⟩": ">", "·": "."}
_PREFIX_AND_STYLE = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}


def tolerate_any_encoding() -> None:
    """If the terminal's encoding lacks a character, print an ASCII sign or an escape code in its place."""
    codecs.register_error("ernie-kit", _replace_character)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ernie-kit")


def _replace_character(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _PLAIN_SIGNS.get(character, ascii(character)[1:-1]), error.start + 1


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from ernie_kit.progress import console

        prefix, style = _PREFIX_AND_STYLE.get(record.levelno, ("", None))
        console.print(prefix + record.getMessage(), style=style, soft_wrap=True)


def reported[**Arguments](command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a command print its log on stderr, and report a user's error as one message and an exit code."""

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
            raise  # A reader such as `head` has closed the pipe. Typer then exits with no message.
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
