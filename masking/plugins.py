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
"""The form `module:object`. No other form imports code, so a search for it shows what a file would run."""


class PluginError(ValueError):
    """A plugin cannot be found, or does not take the options given."""


def resolve(name: str, installed: EntryPoints, kind: str) -> Any:
    """Load the `installed` entry point called `name`, or import `name` as `module:object`.

    The module may be in the working folder. `kind` says what the plugin is, for the error message.
    """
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
    """Load the strategy `name`, and bind its keyword options.

    The strategy is called once on a tiny stream, so that a bad option fails here and not during training.
    """
    function = resolve(name, entry_points(group="ernie_kit.masking"), "masking strategy")
    trial_stream = Stream(np.arange(2), as_spans([(0, 1), (1, 2)]))
    try:
        selection = function(trial_stream, 0.15, np.random.default_rng(0), **options)
        if not isinstance(selection, dict):
            raise TypeError("it must return a dict of {level: spans}")
    except (TypeError, ValueError) as error:
        raise PluginError(f"Masking strategy '{name}': {error}") from error
    return partial(function, **options)
