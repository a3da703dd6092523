"""Writing a report. It is a single HTML file that has no script and fetches nothing."""

from pathlib import Path
from typing import Any

from ernie_kit.folders import atomic, refuse_to_replace
from kg.errors import InputError

_SIGNATURE = " · ernie-kit</title>".encode()


def keep_fuller_page(folder: Path, missing: str) -> None:
    """Raise an error if the folder has a report, since a new one would lack the data in `missing`."""
    if (path := folder / "report.html").exists():
        raise InputError(
            f"{path} is kept: {missing} is missing, so a new report would show less. "
            "To write one anyway, move the old one away."
        )


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """Fill in the template and write `report.html`. Every value is escaped, so none is read as HTML."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ernie_kit.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    path = folder / "report.html"
    if path.exists() and _SIGNATURE not in path.read_bytes():
        refuse_to_replace([path])
    with atomic(path) as draft:
        draft.write_text(environment.get_template(template).render(**values), "utf-8", "replace")
    return path
