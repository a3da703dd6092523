"""Packages that are not in the default install."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg.errors import InputError


@contextmanager
def needs_extra(extra: str, purpose: object) -> Iterator[None]:
    """Turn a failed import in the block into a message with the command that installs the `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the package {error.name or extra}. "
            f'In the checkout of ernie-kit, run: pip install ".[{extra}]"'
        ) from error
    except ImportError as error:
        raise InputError(
            f"{purpose} needs a package that is installed, but fails to load: {error}"
        ) from error
