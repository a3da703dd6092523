"""A linker's folder, which says what kind of linker it holds."""

from pathlib import Path

from ernie_kit.config import PathLike
from ernie_kit.plugins import linker_class
from kg.errors import InputError
from kg.linking.contract import Linker
from kg.manifest import read_manifest, write_manifest

VERSION = 1


def save_linker(linker: Linker, kind: str, folder: Path) -> None:
    folder.mkdir()
    linker.save(folder)
    write_kind(folder, kind)


def write_kind(folder: Path, kind: str) -> None:
    write_manifest(folder / "linker.json", VERSION, {"kind": kind})


def load_linker(folder: PathLike, *trusted: str | None) -> Linker:
    """The linker in a model or store folder.

    A folder cannot make us import a module: the kind `module:object` loads only if it is among `trusted`.
    """
    found = find_linker(folder)
    if not found:
        raise InputError(
            f"{Path(folder).expanduser()} has no linker. `finetune link` saves one, and so do `prepare` and "
            "`pretrain` when given --graph or --titles."
        )
    linker: Linker = linker_class(saved_kind(found, *trusted)).load(found)
    return linker


def find_linker(folder: PathLike) -> Path | None:
    """The folder of the linker that a run, a model or a store holds."""
    folder = Path(folder).expanduser()
    places = (folder / "linker", folder, folder / "model" / "linker")
    return next((place for place in places if (place / "linker.json").exists()), None)


def saved_kind(folder: Path, *trusted: str | None) -> str:
    saved: str = read_manifest(folder / "linker.json", VERSION, kind=str)["kind"]
    if ":" in saved and saved not in trusted:
        raise InputError(
            f"{folder}'s linker runs the code '{saved}'. To allow that, add --set corpus.linker={saved}, "
            f"or --trust {saved} where a command has that option."
        )
    return saved
