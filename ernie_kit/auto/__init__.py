"""The classes through which `transformers`' Auto classes load what they have no class of their own for."""

from importlib import import_module

from wrapt import register_post_import_hook


def register_when_imported() -> None:
    """`import ernie_kit` must not wait for `transformers`, so the classes are registered when it loads."""
    register_post_import_hook(
        lambda _: import_module("ernie_kit.auto.config"), "transformers.models.auto.configuration_auto"
    )
