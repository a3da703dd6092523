"""These classes let the Auto classes of `transformers` load the models that it has no class for."""

from functools import partial
from importlib import import_module
from types import ModuleType

from wrapt import register_post_import_hook


def register_when_imported() -> None:
    """Register our classes when `transformers` is imported, so that `import ernie_kit` stays fast."""
    for ours, theirs in (("config", "configuration_auto"), ("tokenizer", "tokenization_auto")):
        register_post_import_hook(partial(_register, ours), f"transformers.models.auto.{theirs}")


def _register(name: str, _: ModuleType) -> None:
    import_module(f"{__name__}.{name}")
