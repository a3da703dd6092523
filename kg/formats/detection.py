"""Detecting the format of a graph file: by its suffix if that is clear, and otherwise by its first bytes."""

import re
from pathlib import Path

from xopen import xopen

from kg.errors import InputError
from kg.files import BOM, format_suffix
from kg.table import is_text_file

OPENING_BYTES = 2**18

_BY_SUFFIX = {
    ".csv": "table",
    ".tsv": "table",
    ".nt": "N-Triples",
    ".nq": "N-Quads",
    ".ttl": "Turtle",
    ".trig": "TriG",
    ".n3": "N3",
    ".jsonld": "JSON-LD",
    ".obo": "OBO",
    ".graphml": "GraphML",
}
"""`.owl`, `.xml` and `.json` are not here, since each is used for several formats."""

_FALLBACK_BY_SUFFIX = {".owl": "RDF/XML", ".rdf": "RDF/XML", ".rdfs": "RDF/XML", ".xml": "RDF/XML"}
"""The format of a file with one of these suffixes, if its first bytes show no other format."""

_COMMENTS = r"(?:\s++|[#!][^\n]*+)*+"
_XML_PROLOG = r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*)?>)*+"
_NODE = r"(?:<[^<>\s]*+>|_:\S++)"
_JSON = r'\s*+\[?\s*+\{\s*+(?=")'
_BY_OPENING = {
    "RDF/XML": _XML_PROLOG + r"<(?:\w+:)?RDF\s",
    "GraphML": _XML_PROLOG + r"<graphml\b",
    "OWL/XML": _XML_PROLOG + r"<(?:owl:)?Ontology\s",
    "OWL's functional syntax": _COMMENTS + r"(?:Prefix|Ontology)\s*\(",
    "OWL's Manchester syntax": _COMMENTS + r"(?:Prefix: +\S*: *|Ontology:\s+)<",
    # TriG includes Turtle, and N-Quads includes N-Triples.
    "TriG": _COMMENTS + rf"(?i:(?:@?prefix\s+\S*:\s*|@?base +)<|(?:graph +)?{_NODE}\s*\{{)",
    "N-Quads": _COMMENTS + _NODE + r'[ \t]*<[^<>\s]*+>[ \t]*[<_"][^\n]*\.[ \t\r]*(?:#[^\n]*)?(?:\n|$)',
    "Turtle": _COMMENTS + _NODE + r'[ \t]+(?:a|<[^<>\s]*+>)[ \t]+[<_"][^\n]* [;,.][ \r]*\n',
    "OBO": _COMMENTS + r"(?:format-version:|(?:[\w-]+: [^\n]*\n\s*+)*+\[(?:Term|Typedef|Instance)\]\s*\n)",
    "Wikidata": _JSON + r'(?:.*?"mainsnak"|(?=.*?"type"\s*:\s*"item").*?"id"\s*:\s*"Q\d)',
    "JSON-LD": _JSON + r'.*?"@(?:context|graph|id)"\s*:',
    "OBO Graphs JSON": _JSON + r'"graphs"\s*:',
    "Parquet": "PAR1\x15",
    "a workbook or a ZIP archive": "PK\x03\x04",
}
_CONVERT = "Save the ontology as RDF/XML, Turtle or OBO, with Protégé or `robot convert`."
_ADVICE_FOR_UNSUPPORTED = {
    "OWL/XML": _CONVERT,
    "OWL's functional syntax": _CONVERT,
    "OWL's Manchester syntax": _CONVERT,
    "OBO Graphs JSON": _CONVERT,
    "Parquet": "Give it the suffix .parquet.",
    "a workbook or a ZIP archive": "Give a workbook the suffix .xlsx, and unpack an archive.",
}


def detect_format(path: Path, has_delimiter: bool) -> str:
    """`table`, `Wikidata`, `OBO`, `GraphML`, or a syntax of RDF. A given delimiter means a table."""
    suffix = format_suffix(path)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if has_delimiter or not is_text_file(path):
        return "table"
    opening = _opening(path) if path.is_file() else ""  # A pipe cannot be read twice.
    detected = next(
        (form for form, pattern in _BY_OPENING.items() if re.match(pattern, opening, re.DOTALL)), None
    )
    if detected in _ADVICE_FOR_UNSUPPORTED:
        raise InputError(
            f"{path} is {detected}, which cannot be read as it is. {_ADVICE_FOR_UNSUPPORTED[detected]}"
        )
    return detected or _FALLBACK_BY_SUFFIX.get(suffix, "table")


def _opening(path: Path) -> str:
    """The start of the file. The patterns are ASCII, so bytes that are not UTF-8 are simply replaced."""
    try:
        with xopen(path, "rb", threads=0) as file:
            return file.read(OPENING_BYTES).decode("utf-8", "replace").removeprefix(BOM)
    except Exception as error:  # Each decompressor has an error class of its own.
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
