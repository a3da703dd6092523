"""Reports: single HTML files with no script, and nothing to fetch."""

from pathlib import Path
from typing import Any

from ernie_kit.folders import atomic


def write_page(folder: Path, template: str, **values: Any) -> Path:
    """Every value is escaped, so the user's text stays text."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    with atomic(path := folder / "report.html") as draft:
        draft.write_text(pages.get_template(template).render(**values), "utf-8", "replace")
    return path
