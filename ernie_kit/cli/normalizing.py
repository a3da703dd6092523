"""The command that maps terms to the user's entities."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ernie_kit
from ernie_kit.cli import finetuning, options
from ernie_kit.cli.display import describe, show, show_lines, show_terms
from ernie_kit.cli.messages import reported

app = typer.Typer()


@app.command()
@reported
def normalize(
    file: Annotated[
        Path,
        Argument(
            help="A term on each line, a table of terms, or JSON lines of text and mentions.", metavar="FILE"
        ),
    ],
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    model: Annotated[
        str | None,
        Option(help="An encoder whose vectors help, or a model from `finetune link`.", metavar="MODEL"),
    ] = None,
    top: Annotated[
        int | None,
        Option(min=1, help="The number of candidates for each term.", show_default="3, or 10 with --json"),
    ] = None,
    gold: Annotated[bool, Option("--gold", help="Score the candidates against the answers in FILE.")] = False,
    text_column: finetuning.TextColumn = None,
    label_column: finetuning.LabelColumn = None,
    header: options.Header = None,
    delimiter: finetuning.Delimiter = None,
    offsets: finetuning.Offsets = None,
    language: options.Language = None,
    alias_relations: options.AliasRelations = None,
    encoding: options.Encoding = None,
    device: finetuning.Device = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Map each term, as someone wrote it, to your own entities."""
    settings: dict[str, Any] = options.corpus_settings(
        assignments,
        names=names,
        graph=graph,
        language=language,
        alias_relations=alias_relations or None,
        encoding=encoding,
    )
    if "header" in settings:
        settings["graph_header"] = settings.pop("header")
    settings |= {
        "model": model,
        "device": device,
        "header": header,
        "delimiter": delimiter,
        "offsets": offsets,
    }
    settings["columns"] = finetuning.named_columns(text_column, None, label_column)
    if gold:
        scores = ernie_kit.score_terms(file, **settings)
        show(scores, describe(scores), as_json)
    elif as_json:
        show_lines(ernie_kit.normalize(file, top=top or 10, **settings))
    else:
        show_terms(ernie_kit.normalize(file, top=top or 3, **settings))
