"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kg.errors import InputError

File = Annotated[str, Argument(help="Text, JSON, a table, or a wiki's dump.", metavar="FILE")]
Corpus = Annotated[
    list[str] | None,
    Option(help="Files, folders or globs, or one prepared folder. Repeatable.", metavar="PATH..."),
]
Out = Annotated[Path, Option(help="The folder to write.", metavar="FOLDER")]
_BASE = Option(help="A model on the Hugging Face hub, or a folder.", metavar="MODEL")
Base = Annotated[str, _BASE]
OptionalBase = Annotated[str | None, _BASE]
Names = Annotated[
    list[Path] | None,
    Option(help="One name a line, id<TAB>name<TAB>alias…, or a dictionary. Repeatable.", metavar="FILE"),
]
_GRAPH = Option(
    help="A table of triples, RDF, OWL, OBO, GraphML, a Wikidata dump, or a folder.", metavar="PATH"
)
Graph = Annotated[str, _GRAPH]
OptionalGraph = Annotated[str | None, _GRAPH]
Titles = Annotated[Path | None, Option(help="page title<TAB>id, to resolve hyperlinks.", metavar="FILE")]
Vectors = Annotated[
    Path | None,
    Option(help="Entity vectors, from `kg train` or in Tsinghua ERNIE's files.", metavar="FOLDER"),
]
Language = Annotated[str | None, Option(help="Of the labels of RDF and Wikidata.", show_default="en")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether a table has one.")]
GraphDelimiter = Annotated[
    str | None, Option(help="Of the graph's table: tab, comma, semicolon, pipe or space.", metavar="NAME")
]
AliasRelations = Annotated[
    list[str] | None,
    Option("--alias-relation", help="Its tails are aliases of its heads. Repeatable.", metavar="RELATION"),
]
TypeRelations = Annotated[
    list[str] | None,
    Option("--type-relation", help="Its tails are types, and not entities. Repeatable.", metavar="RELATION"),
]
Spacy = Annotated[
    str | None, Option(help="A spaCy pipeline, for entities and noun chunks.", metavar="PIPELINE")
]
Encoding = Annotated[str | None, Option(help="Of the text and names files.", show_default="utf-8")]
TextField = Annotated[
    str | None, Option(help="The field or column that holds the text.", show_default="text")
]
Workers = Annotated[
    int | None, Option(min=1, help="Processes that prepare the corpus.", show_default="all cores")
]
Cluster = Annotated[str | None, Option(help="A Dask scheduler whose workers prepare it.", metavar="ADDRESS")]
Set = Annotated[
    list[str] | None,
    Option("--set", help="Any recipe key, such as corpus.tags=true. Repeatable.", metavar="KEY=VALUE"),
]
Trust = Annotated[
    list[str] | None, Option(help="Let a file or a model run this code. Repeatable.", metavar="MODULE:OBJECT")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]


def corpus_settings(assignments: list[str] | None, **named: Any) -> dict[str, Any]:
    from ernie_kit.config import CorpusConfig, given, parse
    from ernie_kit.overrides import parse_assignments

    values = parse_assignments(assignments or [])
    if foreign := [key for key in values if not key.startswith("corpus.")]:
        raise InputError(f"--set {foreign[0]}: this command takes only corpus.* keys.")
    settings = {key.removeprefix("corpus."): value for key, value in values.items()} | given(named)
    parse(CorpusConfig, settings)
    return settings


def spread_corpus(arguments: list[str]) -> list[str]:
    """Turn `--corpus a b`, as a shell makes of `--corpus *.txt`, into `--corpus a --corpus b`."""
    if arguments[1:] and arguments[0] in ("pretrain", "link") and arguments[1].startswith("-"):
        return arguments  # The variant or file is still to come, and would be taken for a path.
    spread: list[str] = []
    for argument in arguments:
        if spread[-2:-1] == ["--corpus"] and not argument.startswith("-"):
            spread.append("--corpus")
        spread.append(argument)
    return spread
