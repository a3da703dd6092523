"""Finding a model's files, in a folder or on the Hugging Face hub."""

import os
from pathlib import Path

from kg.errors import InputError


def expand_home(name: str) -> str:
    """A path with its leading `~` expanded. A name on the hub stays as it is."""
    return os.path.expanduser(name)  # noqa: PTH111 (`Path` would turn a name's slash around on Windows)


def optional_file(model: str, name: str) -> Path | None:
    """The model's file of that name if it has one, downloaded if need be."""
    from transformers.utils.hub import cached_file

    try:
        found = cached_file(model, name, _raise_exceptions_for_missing_entries=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load '{model}': it is not a folder, and the hub did not serve it. Check the name "
            f"and your connection, or give a downloaded folder. ({str(error).splitlines()[0]})"
        ) from error
    return Path(found) if found else None


def find_file(model: str, *names: str) -> Path:
    """The first of the named files that the model has, downloaded if need be."""
    from huggingface_hub import is_offline_mode

    for name in names:
        if found := optional_file(model, name):
            return found
    if Path(model, "model").is_dir():
        raise InputError(f"'{model}' is not a model. Did you mean {Path(model, 'model')}?")
    if not Path(model).exists() and is_offline_mode():
        raise InputError(
            f"'{model}' is not a folder, its {names[0]} is not in the cache, and HF_HUB_OFFLINE is set."
        )
    raise InputError(f"'{model}' has no {' or '.join(names)}. Give a model saved by `transformers`.")


def find_folder(model: str, name: str) -> Path | None:
    """The model's subfolder of that name, downloaded if need be."""
    from huggingface_hub import snapshot_download

    root = model if Path(model).is_dir() else snapshot_download(model, allow_patterns=f"{name}/*")
    return folder if (folder := Path(root, name)).is_dir() else None
