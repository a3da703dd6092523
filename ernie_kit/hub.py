"""Finding a model's files, in a folder or on the Hugging Face hub."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from kg.errors import InputError


def expand_home(name: str) -> str:
    """A path with its leading `~` expanded. A name on the hub stays as it is."""
    return os.path.expanduser(name)  # noqa: PTH111 (`Path` would turn a name's slash around on Windows)


def split_reference(model: str) -> tuple[str, dict[str, Any]]:
    """Split `owner/name/subfolder@revision` into the arguments of `from_pretrained`. A folder stays whole."""
    found = re.fullmatch(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:/([^@]+))?(?:@(.+))?", model)
    if not found or Path(model).exists():
        return model, {}
    options = {"subfolder": found[2], "revision": found[3]}
    return found[1], {key: value for key, value in options.items() if value}


def optional_file(model: str, name: str) -> Path | None:
    """The model's file of that name if it has one, downloaded if need be."""
    from transformers.utils.hub import cached_file

    repository, options = split_reference(model)
    try:
        found = cached_file(repository, name, _raise_exceptions_for_missing_entries=False, **options)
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
    repository, options = split_reference(model)
    inside = PurePosixPath(options.get("subfolder", ""), name)
    folder = download(repository, options | {"subfolder": str(inside)})
    return folder if folder.is_dir() else None


def download(model: str, options: Mapping[str, Any]) -> Path:
    """The folder of a model or of its `subfolder`, found with the hub `options` of `from_pretrained`."""
    from huggingface_hub import snapshot_download

    subfolder = options.get("subfolder") or ""
    if Path(model).is_dir():
        return Path(model, subfolder)
    keys = ("revision", "token", "cache_dir", "local_files_only", "force_download")
    given = {key: options[key] for key in keys if options.get(key) is not None}
    return Path(
        snapshot_download(model, allow_patterns=str(PurePosixPath(subfolder, "*")), **given), subfolder
    )
