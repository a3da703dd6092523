"""The classes through which `transformers`' Auto classes load what they have no class of their own for."""

from functools import partial
from importlib import import_module
from types import ModuleType

from wrapt import register_post_import_hook


def register_when_imported() -> None:
    """`import ernie_kit` must not wait for `transformers`, so the classes are registered when it loads."""
    for ours, theirs in (("config", "configuration_auto"), ("tokenizer", "tokenization_auto")):
        register_post_import_hook(partial(_register, ours), f"transformers.models.auto.{theirs}")


def _register(name: str, _: ModuleType) -> None:
    import_module(f"{__name__}.{name}")
