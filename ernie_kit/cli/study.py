"""The commands that show whether the knowledge helped."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import ernie_kit
from ernie_kit.cli import options
from ernie_kit.cli.display import describe, show
from ernie_kit.cli.finetuning import Device, Model
from ernie_kit.cli.messages import reported

app = typer.Typer()


@app.command()
@reported
def compare(
    file: Annotated[Path, Argument(help="YAML: a corpus, variants and tasks.", metavar="FILE")],
    out: options.Out,
    jobs: Annotated[int, Option(min=1, help="Runs at once. A GPU has room for several small ones.")] = 1,
    trust: options.Trust = None,
    as_json: options.Json = False,
) -> None:
    """Pretrain each variant and a control at equal tokens, fine-tune with several seeds, and compare."""
    from ernie_kit.reports.comparison_page import NOTE, comparison_tables

    results = ernie_kit.compare(file, out, jobs=jobs, trust=trust or ())
    tables = ["\n".join(table.lines()) for table in comparison_tables(results)]
    show(results, "\n\n".join([*tables, NOTE, f"The report is {out / 'report.html'}"]), as_json)


@app.command()
@reported
def probe(
    model: Model,
    corpus: options.Corpus = None,
    names: options.Names = None,
    facts: Annotated[Path | None, Option(help="Subjects, relations and objects.", metavar="FILE")] = None,
    templates: Annotated[
        Path | None, Option(help="Each relation's sentence.", metavar="FILE", show_default="beside the facts")
    ] = None,
    graph: options.OptionalGraph = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    device: Device = None,
    trust: options.Trust = None,
    as_json: options.Json = False,
) -> None:
    """Hide whole entities in held-out text, and the objects of facts, and see what the model fills in."""
    figures = ernie_kit.probe(
        model,
        corpus=corpus or (),
        names=names,
        facts=facts,
        templates=templates,
        graph=graph,
        encoding=encoding or "utf-8",
        reading=options.corpus_settings(assignments, text_field=text_field),
        device=device,
        trust=trust or (),
    )
    show(figures, describe(figures), as_json)


@app.command()
@reported
def report(
    folder: Annotated[Path, Argument(help="A run, finished or not, or a comparison.", metavar="FOLDER")],
) -> None:
    """Write a folder's report.html again."""
    typer.echo(ernie_kit.report(folder))
