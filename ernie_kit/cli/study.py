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
    file: Annotated[
        Path, Argument(help="A YAML file that names a corpus, the variants and the tasks.", metavar="FILE")
    ],
    out: options.Out,
    jobs: Annotated[
        int, Option(min=1, help="The number of runs at the same time. A GPU can hold several small runs.")
    ] = 1,
    trust: options.Trust = None,
    as_json: options.Json = False,
) -> None:
    """Compare variants with a control.

    Each is pretrained on the same number of tokens, and then fine-tuned with several seeds.
    """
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
    facts: Annotated[
        Path | None,
        Option(help="A file of facts. Each has a subject, a relation and an object.", metavar="FILE"),
    ] = None,
    templates: Annotated[
        Path | None,
        Option(
            help="A file with a sentence template for each relation.",
            metavar="FILE",
            show_default="beside the facts",
        ),
    ] = None,
    graph: options.OptionalGraph = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    device: Device = None,
    trust: options.Trust = None,
    as_json: options.Json = False,
) -> None:
    """Score how well a model fills in hidden entities in held-out text, and the hidden objects of facts."""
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
    folder: Annotated[
        Path,
        Argument(
            help="The folder of a comparison, or of a run, which need not be finished.", metavar="FOLDER"
        ),
    ],
) -> None:
    """Write a folder's report.html again."""
    typer.echo(ernie_kit.report(folder))
