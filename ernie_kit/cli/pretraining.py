"""The commands that prepare a corpus and make a pretrained model."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ernie_kit
from ernie_kit.cli import options
from ernie_kit.cli.display import out as console
from ernie_kit.cli.display import show
from ernie_kit.cli.messages import reported

app = typer.Typer()


@app.command()
@reported
def pretrain(
    variant: Annotated[
        str,
        Argument(
            help="ernie-1, ernie-2, ernie-thu, wobert, wonezha, bert (the control), or another in configs/."
        ),
    ],
    out: options.Out,
    corpus: options.Corpus = None,
    base: options.OptionalBase = None,
    scratch: Annotated[
        str | None,
        Option(
            help="Start from random weights, at this size: tiny, mini, small, base or large.", metavar="SIZE"
        ),
    ] = None,
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    titles: options.Titles = None,
    linker: options.Linker = None,
    vectors: options.Vectors = None,
    spacy: options.Spacy = None,
    relevance: Annotated[
        Path | None, Option(help="Queries, titles and their labels, for the relevance task.", metavar="FILE")
    ] = None,
    discourse: Annotated[
        Path | None, Option(help="Sentence pairs and their markers, for the discourse task.", metavar="FILE")
    ] = None,
    dialogues: Annotated[
        Path | None, Option(help="Dialogues as JSON. Each dialogue is a list of turns.", metavar="FILE")
    ] = None,
    from_run: Annotated[
        Path | None,
        Option("--from", help="Continue this finished run, to teach its model a new task.", metavar="RUN"),
    ] = None,
    steps: Annotated[int | None, Option(help="The total number of training steps.")] = None,
    batch_tokens: Annotated[int | None, Option(help="The number of tokens in a training step.")] = None,
    max_length: Annotated[int | None, Option(help="The largest number of tokens in a row.")] = None,
    lr: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    seed: Annotated[
        int | None, Option(help="The seed of the data order, the masks and the first weights.")
    ] = None,
    save_every: Annotated[
        int | None, Option(help="The number of steps between checkpoints.", show_default="10 minutes")
    ] = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    config: Annotated[Path | None, Option(help="A YAML file of recipe keys.", metavar="FILE")] = None,
    assignments: options.Set = None,
    trust: options.Trust = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan, and train nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Prepare a corpus, train on it, and save a model that `transformers` loads.

    To resume, run the same command again.
    """
    from ernie_kit.overrides import parse_assignments

    settings: dict[str, Any] = {
        "base": base,
        "scratch": scratch,
        "names": names,
        "graph": graph,
        "titles": titles,
        "linker": linker,
        "vectors": vectors,
        "spacy": spacy,
        "relevance": relevance,
        "discourse": discourse,
        "dialogues": dialogues,
        "from_run": from_run,
        "steps": steps,
        "batch_tokens": batch_tokens,
        "max_length": max_length,
        "lr": lr,
        "seed": seed,
        "save_every": save_every,
        "encoding": encoding,
        "text_field": text_field,
        "workers": workers,
        "cluster": cluster,
        "config": config,
        "trust": trust,
        "overrides": parse_assignments(assignments or []),
    }
    if dry_run:
        plan = ernie_kit.plan_pretraining(variant, corpus, out, **settings)
        summary = plan.pop("summary")
        show(plan, summary, as_json)
    else:
        run = ernie_kit.pretrain(variant, corpus, out, **settings)
        records = run.metrics
        last_record = records[-1] if records else {}
        show({"model": str(run.model)} | last_record, run.describe(), as_json)


@app.command()
@reported
def prepare(
    corpus: options.Corpus,
    out: options.Out,
    base: options.OptionalBase = None,
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    titles: options.Titles = None,
    linker: options.Linker = None,
    spacy: options.Spacy = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Tokenize and annotate a corpus once, so that many runs can use it.

    Without --base, a vocabulary is learned from the corpus.
    """
    settings = options.corpus_settings(
        assignments,
        names=names,
        graph=graph,
        titles=titles,
        linker=linker,
        spacy=spacy,
        encoding=encoding,
        text_field=text_field,
    )
    store = ernie_kit.prepare(corpus or [], out, base=base, workers=workers, cluster=cluster, **settings)
    show(vars(store.coverage), f"{store.coverage.describe()}\nTrain on it with --corpus {out}", as_json)


@app.command()
@reported
def vocab(
    base: options.Base,
    out: options.Out,
    corpus: options.Corpus = None,
    words: Annotated[int, Option(min=1, help="The number of words to add to the vocabulary.")] = 20_000,
    names: options.Names = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Add Chinese words to the vocabulary of a model that reads characters.

    The words are those that save the most tokens in --corpus. Without --corpus, they are jieba's commonest.
    """
    settings = options.corpus_settings(
        assignments, names=names, encoding=encoding, text_field=text_field, words=words
    )
    figures = ernie_kit.add_words(base, out, corpus=corpus or (), **settings)
    before = figures["before"]
    after = figures["after"]
    summary = (
        f"Entries: {before['entries']:,} before, {after['entries']:,} after\n"
        f"Tokens in the {figures['text']}: {before['tokens']:,} before, {after['tokens']:,} after\n"
        f"Unknown tokens: {before['unknown']:.2%} before, {after['unknown']:.2%} after\n"
        f"The new words are untrained. Go on with: ernie-kit pretrain wobert --base {out}"
    )
    show(figures, summary, as_json)


@app.command("import")
@reported
def import_model(
    checkpoint: Annotated[
        Path, Argument(help="The folder ernie_base of Tsinghua ERNIE's release.", metavar="FOLDER")
    ],
    vectors: Annotated[
        Path, Option(help="The folder kg_embed of Tsinghua ERNIE's release.", metavar="FOLDER")
    ],
    out: options.Out,
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    titles: options.Titles = None,
    corpus: options.Corpus = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
) -> None:
    """Turn Tsinghua ERNIE's released checkpoint and vectors into a model that reads raw text."""
    settings = options.corpus_settings(
        assignments, names=names, graph=graph, titles=titles, encoding=encoding, text_field=text_field
    )
    ernie_kit.import_model(checkpoint, vectors, out, corpus=corpus or (), **settings)
    console.print(f"The model is in {out}")
