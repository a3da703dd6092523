"""Loading a strategy by its entry point's name, or as `module:object`."""

import pkgutil
import re
import sys
from functools import partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

import numpy as np

from masking.spans import as_spans
from masking.stream import Strategy, Stream

PLUGIN_PATH = re.compile(r"[\w.]+:(?!\d)[\w.]+")
"""The only form that names code, so that a file can be searched for what it would run."""


class PluginError(ValueError):
    """A plugin cannot be found, or does not take the options given."""


def resolve(name: str, installed: EntryPoints, kind: str) -> Any:
    """The `installed` entry point of that name, or a `module:object` that may be in the working folder."""
    if ":" not in name:
        if name not in installed.names:
            raise PluginError(
                f"The {kind} '{name}' is not one of {', '.join(sorted(installed.names))}. "
                "Name your own as module:object."
            )
        return installed[name].load()
    if not PLUGIN_PATH.fullmatch(name):
        raise PluginError(f"Cannot load {name!r}: write module:object.")
    sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise PluginError(f"Cannot load '{name}': {error}") from error
    finally:
        sys.path.remove(str(Path.cwd()))


def load_strategy(name: str, **options: Any) -> Strategy:
    """The strategy `name` with its keyword options bound. It is tried once, so bad options fail here."""
    function = resolve(name, entry_points(group="ernie_kit.masking"), "masking strategy")
    trial = Stream(np.arange(2), as_spans([(0, 1), (1, 2)])), 0.15, np.random.default_rng(0)
    try:
        if not isinstance(function(*trial, **options), dict):
            raise TypeError("it must return a dict of {level: spans}")
    except (TypeError, ValueError) as error:
        raise PluginError(f"Masking strategy '{name}': {error}") from error
    return partial(function, **options)
