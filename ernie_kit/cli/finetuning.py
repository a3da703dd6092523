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
    Path,
    Argument(
        help="A table, JSON, a labelling tool's export, or a file with one text on each line.", metavar="FILE"
    ),
]
TextColumn = Annotated[
    str | None,
    Option(help="The column of the text: its name, or its number, counted from 1.", metavar="NAME"),
]
PairColumn = Annotated[
    str | None, Option(help="The column of the second text, or of the question.", metavar="NAME")
]
LabelColumn = Annotated[
    str | None, Option(help="The column of the label, the tags, the answer or the target.", metavar="NAME")
]
Delimiter = Annotated[
    str | None,
    Option(
        help="The table's delimiter, such as tab, quoted-tab, comma, semicolon, pipe or none.",
        show_default="detected from the file",
    ),
]
Offsets = Annotated[
    str | None,
    Option(
        help="How span offsets are counted: characters, inclusive, utf-16, bytes, crlf or from-one.",
        show_default="detected from the file",
    ),
]
Device = Annotated[str | None, Option(help="cpu or cuda.", show_default="a GPU if there is one")]
Precision = Annotated[str, Option(help="fp32 or bf16. bf16 is faster on hardware that supports it.")]
Beams = Annotated[
    int | None, Option(min=1, help="The number of beams for the generate task. 1 means greedy decoding.")
]


@app.command()
@reported
def finetune(
    task: Annotated[str, Argument(help="classify, tag, span, typing, relation, generate or link.")],
    model: Model,
    train: Annotated[Path, Option(help="The training file.", metavar="FILE")],
    out: options.Out,
    dev: Annotated[
        Path | None,
        Option(help="The validation file. The epoch that scores best on this file is kept.", metavar="FILE"),
    ] = None,
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    epochs: Annotated[
        int | None, Option(help="The number of passes over the training file.", show_default="3 to 30")
    ] = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, Option(help="The number of rows in a training step.")] = None,
    max_length: Annotated[int | None, Option(help="The largest number of tokens in a row.")] = None,
    seed: Annotated[
        int | None, Option(help="The seed of the data order, the dropout and the head's first weights.")
    ] = None,
    word_attention: Annotated[bool, Option("--word-attention", help="Add word-aligned attention.")] = False,
    segmenter: Annotated[
        list[str] | None,
        Option(
            help="A word segmenter: jieba, thulac, snownlp, random or a plugin. Repeatable.", metavar="NAME"
        ),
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
        list[str] | None,
        Option("--set", help="Any other setting, such as kind=regression.", metavar="KEY=VALUE"),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on a task, and keep its best epoch. To resume, run the same command again."""
    from ernie_kit.overrides import parse_assignments

    run = ernie_kit.finetune(
        task,
        model,
        train,
        out,
        dev=dev,
        names=names,
        graph=graph,
        overrides=parse_assignments(assignments or []),
        epochs=epochs,
        lr=lr,
        batch_size=batch_size,
        max_length=max_length,
        seed=seed,
        word_attention=word_attention or None,
        segmenters=segmenter,
        beams=beams,
        columns=named_columns(text_column, pair_column, label_column) or None,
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
        bool,
        Option("--allow-overlap", help="Let `evaluate` score a file whose rows the model was trained on."),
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
        "encoding": encoding or "utf-8",
        "columns": named_columns(text_column, pair_column, label_column),
    }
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
    task: Annotated[
        str | None, Option(help="The ERNIE 2.0 task whose task embedding the exported model uses.")
    ] = None,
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
    head: Annotated[
        int | None,
        Option(
            min=0, help="The attention head to draw, counted from 0.", show_default="the mean of all heads"
        ),
    ] = None,
    trust: options.Trust = None,
) -> None:
    """Draw a sentence's word-aligned attention, before and after pooling."""
    picture = ernie_kit.draw_attention(model, text, out, head=head, trust=trust or ())
    typer.echo(f"The picture is in {picture}")


def named_columns(text: str | None, pair: str | None, label: str | None) -> dict[str, str]:
    return {role: name for role, name in (("text", text), ("pair", pair), ("label", label)) if name}
