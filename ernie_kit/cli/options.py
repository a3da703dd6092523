"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kg.errors import InputError

File = Annotated[str, Argument(help="A file of text or JSON, a table, or a wiki's dump.", metavar="FILE")]
Corpus = Annotated[
    list[str] | None,
    Option(
        help="The text: files, folders or globs, or one folder that `prepare` wrote. Repeatable.",
        metavar="PATH...",
    ),
]
Out = Annotated[Path, Option(help="The folder to write.", metavar="FOLDER")]
_BASE = Option(help="A model on the Hugging Face hub, or a folder.", metavar="MODEL")
Base = Annotated[str, _BASE]
OptionalBase = Annotated[str | None, _BASE]
Names = Annotated[
    list[Path] | None,
    Option(
        help="Entity names: one on each line, id<TAB>name<TAB>alias…, or a dictionary file. Repeatable.",
        metavar="FILE",
    ),
]
_GRAPH = Option(
    help="A table of triples, RDF, OWL, OBO, GraphML, a Wikidata dump, or a folder.", metavar="PATH"
)
Graph = Annotated[str, _GRAPH]
OptionalGraph = Annotated[str | None, _GRAPH]
Titles = Annotated[
    Path | None,
    Option(
        help="Lines of page title<TAB>id, which say what entity each hyperlink points to.", metavar="FILE"
    ),
]
Linker = Annotated[
    str | None,
    Option(
        help="Link the corpus with this saved linker, such as the model of `finetune link`.", metavar="FOLDER"
    ),
]
Vectors = Annotated[
    Path | None,
    Option(help="Entity vectors, from `kg train` or in Tsinghua ERNIE's files.", metavar="FOLDER"),
]
Language = Annotated[
    str | None, Option(help="The language of the labels to read from RDF and Wikidata.", show_default="en")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether a table's first row holds the names of its columns."),
]
GraphDelimiter = Annotated[
    str | None,
    Option(
        help="The delimiter of the graph's table, such as tab, comma, semicolon, pipe or space.",
        metavar="NAME",
    ),
]
AliasRelations = Annotated[
    list[str] | None,
    Option(
        "--alias-relation",
        help="A relation whose tails are aliases of its heads. Repeatable.",
        metavar="RELATION",
    ),
]
TypeRelations = Annotated[
    list[str] | None,
    Option(
        "--type-relation",
        help="A relation whose tails are types, and not entities. Repeatable.",
        metavar="RELATION",
    ),
]
Spacy = Annotated[
    str | None, Option(help="A spaCy pipeline that finds the entities and noun chunks.", metavar="PIPELINE")
]
Encoding = Annotated[
    str | None, Option(help="The encoding of the text files and the names files.", show_default="utf-8")
]
TextField = Annotated[
    str | None, Option(help="The field or column that holds the text.", show_default="text")
]
Workers = Annotated[
    int | None,
    Option(min=1, help="The number of processes that prepare the corpus.", show_default="all cores"),
]
Cluster = Annotated[
    str | None, Option(help="A Dask scheduler whose workers prepare the corpus.", metavar="ADDRESS")
]
Set = Annotated[
    list[str] | None,
    Option("--set", help="Any recipe key, such as corpus.tags=true. Repeatable.", metavar="KEY=VALUE"),
]
Trust = Annotated[
    list[str] | None,
    Option(
        help="Allow this code to run when a file or a model names it. Repeatable.", metavar="MODULE:OBJECT"
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on stdout.")]


def corpus_settings(assignments: list[str] | None, **named: Any) -> dict[str, Any]:
    """Merge the `--set corpus.*` assignments with the named options, and check the result."""
    from ernie_kit.config import CorpusConfig, given, parse
    from ernie_kit.overrides import parse_assignments

    values = parse_assignments(assignments or [])
    if other_keys := [key for key in values if not key.startswith("corpus.")]:
        raise InputError(f"--set {other_keys[0]}: this command takes only corpus.* keys.")
    settings = {key.removeprefix("corpus."): value for key, value in values.items()} | given(named)
    parse(CorpusConfig, settings)
    return settings


def spread_corpus(arguments: list[str]) -> list[str]:
    """Turn `--corpus a b` into `--corpus a --corpus b`. A shell makes the first form of `--corpus *.txt`."""
    if len(arguments) > 1 and arguments[0] in ("pretrain", "link") and arguments[1].startswith("-"):
        # The command's positional argument comes after the options, and could be mistaken for a corpus path.
        return arguments
    spread: list[str] = []
    for argument in arguments:
        follows_corpus_path = len(spread) >= 2 and spread[-2] == "--corpus"
        if follows_corpus_path and not argument.startswith("-"):
            spread.append("--corpus")
        spread.append(argument)
    return spread
