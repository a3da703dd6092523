"""The commands that show how a text is tokenized, masked and linked."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import ernie_kit
from ernie_kit.cli import options
from ernie_kit.cli.display import describe_link_scores, show, show_lines, show_links, show_masks, show_tokens
from ernie_kit.cli.messages import reported

app = typer.Typer()


@app.command()
@reported
def tokenize(
    file: options.File,
    base: options.Base,
    names: options.Names = None,
    spacy: options.Spacy = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Show a file's tokens, words, entities and phrases."""
    settings = options.corpus_settings(
        assignments, names=names, spacy=spacy, encoding=encoding, text_field=text_field
    )
    documents = ernie_kit.tokenize(file, base=base, in_parts=not as_json, **settings)
    show_documents = show_lines if as_json else show_tokens
    show_documents(documents)


@app.command()
@reported
def mask(
    file: options.File,
    base: options.Base,
    strategy: Annotated[
        str, Option(help="basic, word, ngram, phrase, entity, knowledge, or a plugin.", metavar="NAME")
    ] = "knowledge",
    rate: Annotated[float, Option(help="The share of tokens to hide.")] = 0.15,
    seed: Annotated[int, Option(help="The seed of the random mask.")] = 0,
    names: options.Names = None,
    spacy: options.Spacy = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Show what a masking strategy hides in a file. --set also takes masking.options.NAME."""
    from ernie_kit.overrides import parse_assignments

    prefix = "masking.options."
    assignments = assignments or []
    strategy_options = parse_assignments(
        item.removeprefix(prefix) for item in assignments if item.startswith(prefix)
    )
    corpus_assignments = [item for item in assignments if not item.startswith(prefix)]
    settings = options.corpus_settings(
        corpus_assignments, names=names, spacy=spacy, encoding=encoding, text_field=text_field
    )
    documents = ernie_kit.mask(
        file,
        base=base,
        strategy=strategy,
        rate=rate,
        seed=seed,
        options=strategy_options,
        in_parts=not as_json,
        **settings,
    )
    show_documents = show_lines if as_json else show_masks
    show_documents(documents)


@app.command()
@reported
def link(
    file: options.File,
    names: options.Names = None,
    graph: options.OptionalGraph = None,
    titles: options.Titles = None,
    corpus: options.Corpus = None,
    model: Annotated[
        Path | None,
        Option(help="Use the linker that is saved in this model or prepared corpus.", metavar="FOLDER"),
    ] = None,
    gold: Annotated[
        bool, Option("--gold", help="Score the links that are found against the gold links in FILE.")
    ] = False,
    language: options.Language = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    encoding: options.Encoding = None,
    text_field: options.TextField = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Find a graph's entities in a file. The linker learns from --corpus how their names are used."""
    knowledge = {
        "names": names,
        "graph": graph,
        "titles": titles,
        "language": language,
        "graph_delimiter": delimiter,
        "alias_relations": alias_relations or None,
        "type_relations": type_relations or None,
    }
    settings = options.corpus_settings(assignments, **knowledge, encoding=encoding, text_field=text_field)
    if gold:
        figures = ernie_kit.score_links(file, corpus=corpus or (), model=model, **settings)
        show(figures, describe_link_scores(figures), as_json)
    else:
        documents = ernie_kit.link(file, corpus=corpus or (), model=model, **settings)
        show_documents = show_lines if as_json else show_links
        show_documents(documents)
