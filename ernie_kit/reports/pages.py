"""Reports: single HTML files with no script, and nothing to fetch."""

from pathlib import Path
from typing import Any

from ernie_kit.folders import atomic, refuse_to_replace
from kg.errors import InputError

_SIGNATURE = " · ernie-kit</title>".encode()


def keep_fuller_page(folder: Path, missing: str) -> None:
    """Refuse to replace a report by one that would lack what came from `missing`."""
    if (path := folder / "report.html").exists():
        raise InputError(
            f"{path} is kept: {missing} is missing, so a new report would show less. "
            "To write one anyway, move the old one away."
        )


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """Every value is escaped, so the user's text stays text."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("ernie_kit.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    path = folder / "report.html"
    if path.exists() and _SIGNATURE not in path.read_bytes():
        refuse_to_replace([path])
    with atomic(path) as draft:
        draft.write_text(pages.get_template(template).render(**values), "utf-8", "replace")
    return path
