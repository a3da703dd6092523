"""The commands that fine-tune a model and use it."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ernie_kit
from ernie_kit.cli import options
from ernie_kit.cli.display import describe, show, show_predictions
from ernie_kit.cli.messages import reported

app = typer.Typer()

Model = Annotated[str, Option(help="A model on the Hugging Face hub, or a folder.", metavar="MODEL")]
TaskFile = Annotated[
    Path, Argument(help="A table, JSON, a labelling tool's export, or a text a line.", metavar="FILE")
]
TextColumn = Annotated[str | None, Option(help="Its name, or its number from 1.", metavar="NAME")]
PairColumn = Annotated[str | None, Option(help="The second text, or the question.", metavar="NAME")]
LabelColumn = Annotated[str | None, Option(help="The label, tags, answer or target.", metavar="NAME")]
Delimiter = Annotated[
    str | None, Option(help="tab, quoted-tab, comma, semicolon, pipe or none.", show_default="by the file")
]
Offsets = Annotated[
    str | None,
    Option(
        help="What spans count: characters, inclusive, utf-16, bytes, crlf or from-one.",
        show_default="by the file",
    ),
]
Device = Annotated[str | None, Option(help="cpu or cuda.", show_default="a GPU if there is one")]
Precision = Annotated[str, Option(help="fp32, or bf16, which is faster where it is native.")]
Beams = Annotated[int | None, Option(min=1, help="For generate. One beam is greedy decoding.")]


@app.command()
@reported
def finetune(
    task: Annotated[str, Argument(help="classify, tag, span, typing, relation or generate.")],
    model: Model,
    train: Annotated[Path, Option(help="The training file.", metavar="FILE")],
    out: options.Out,
    dev: Annotated[Path | None, Option(help="The epoch that is best on it is kept.", metavar="FILE")] = None,
    epochs: Annotated[
        int | None, Option(help="Passes over the training file.", show_default="3 to 30")
    ] = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in a step.")] = None,
    max_length: Annotated[int | None, Option(help="Tokens in a row, at most.")] = None,
    seed: Annotated[int | None, Option(help="Of the data order, dropout and the head.")] = None,
    word_attention: Annotated[bool, Option("--word-attention", help="Add word-aligned attention.")] = False,
    segmenter: Annotated[
        list[str] | None,
        Option(help="jieba, thulac, snownlp, random or a plugin. Repeatable.", metavar="NAME"),
    ] = None,
    beams: Beams = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    header: options.Header = None,
    delimiter: Delimiter = None,
    offsets: Offsets = None,
    encoding: options.Encoding = None,
    assignments: Annotated[
        list[str] | None, Option("--set", help="Any other key, such as kind=regression.", metavar="KEY=VALUE")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on a task, and keep its best epoch. Run it again to resume."""
    from ernie_kit.overrides import parse_assignments

    run = ernie_kit.finetune(
        task,
        model,
        train,
        out,
        dev=dev,
        overrides=parse_assignments(assignments or []),
        epochs=epochs,
        lr=lr,
        batch_size=batch_size,
        max_length=max_length,
        seed=seed,
        word_attention=word_attention or None,
        segmenters=segmenter,
        beams=beams,
        columns=_columns(text_column, pair_column, label_column) or None,
        header=header,
        delimiter=delimiter,
        offsets=offsets,
        encoding=encoding,
    )
    show(run.scores, f"{describe(run.scores)}\nThe model is in {run.model}", as_json)


@app.command(help="Print a fine-tuned model's prediction for each row of a file.")
@app.command("evaluate", help="Score a fine-tuned model on a labelled file.")
@reported
def predict(
    context: typer.Context,
    file: TaskFile,
    model: Model,
    beams: Beams = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    header: options.Header = None,
    delimiter: Delimiter = None,
    offsets: Offsets = None,
    encoding: options.Encoding = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Let `evaluate` score a file of training rows.")
    ] = False,
    device: Device = None,
    precision: Precision = "fp32",
    trust: options.Trust = None,
    as_json: options.Json = False,
) -> None:
    settings: dict[str, Any] = {
        "device": device,
        "precision": precision,
        "trust": trust or (),
        "beams": beams,
        "header": header,
        "delimiter": delimiter,
        "offsets": offsets,
    }
    settings |= {"encoding": encoding or "utf-8", "columns": _columns(text_column, pair_column, label_column)}
    if context.info_name == "evaluate":
        scores = ernie_kit.evaluate(model, file, allow_overlap=allow_overlap, **settings)
        show(scores, describe(scores), as_json)
    else:
        show_predictions(ernie_kit.predict(model, file, **settings), as_json)


@app.command()
@reported
def export(
    model: Model,
    out: Annotated[Path, Option(help="A .onnx file, or a folder for model.onnx.", metavar="PATH")],
    task: Annotated[str | None, Option(help="The ERNIE 2.0 task whose embedding is built in.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write a model as ONNX, for any batch size and length, and check it in ONNX Runtime."""
    written = ernie_kit.export(model, out, task=task)
    show(written, describe(written), as_json)


@app.command()
@reported
def attention(
    text: Annotated[str, Argument(help="One sentence.")],
    model: Model,
    out: Annotated[Path, Option(help="The SVG file to write.", metavar="FILE")] = Path("attention.svg"),
    head: Annotated[int | None, Option(min=0, help="One head, from 0.", show_default="their mean")] = None,
    trust: options.Trust = None,
) -> None:
    """Draw a sentence's word-aligned attention, before and after pooling."""
    typer.echo(
        f"The picture is in {ernie_kit.draw_attention(model, text, out, head=head, trust=trust or ())}"
    )


def _columns(text: str | None, pair: str | None, label: str | None) -> dict[str, str]:
    return {role: name for role, name in (("text", text), ("pair", pair), ("label", label)) if name}
