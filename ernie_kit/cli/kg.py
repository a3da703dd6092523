"""The `ernie-kit kg` commands, which work on a knowledge graph."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import ernie_kit
from ernie_kit.cli import options
from ernie_kit.cli.display import describe, show
from ernie_kit.cli.messages import reported
from kg.errors import InputError

app = typer.Typer(help="Read, inspect, prune and embed a knowledge graph.", no_args_is_help=True)

NamesSettings = Annotated[
    list[str] | None,
    Option("--set", help="How to read --names, such as corpus.names_columns=name,id.", metavar="KEY=VALUE"),
]


@app.command("import")
@reported
def import_(
    graph: options.Graph,
    out: options.Out,
    names: options.Names = None,
    titles: options.Titles = None,
    language: options.Language = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    assignments: NamesSettings = None,
    as_json: options.Json = False,
) -> None:
    """Write any graph as plain tables of triples, names, titles, types and definitions."""
    reading = _reading_options(language, encoding, header, delimiter, alias_relations, type_relations)
    reading |= _names_settings(assignments)
    imported = ernie_kit.import_graph(graph, out, names=names, titles=titles, **reading)
    _show_sizes(imported, as_json)


@app.command()
@reported
def stats(
    graph: options.Graph,
    language: options.Language = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    as_json: options.Json = False,
) -> None:
    """Show a graph's sizes, degrees, components and commonest relations."""
    reading = _reading_options(language, encoding, header, delimiter, alias_relations, type_relations)
    figures = ernie_kit.graph_stats(graph, **reading)
    show(figures, describe(figures), as_json)


@app.command()
@reported
def prune(
    graph: options.Graph,
    out: options.Out,
    core: Annotated[
        int | None,
        Option(min=1, help="Keep the k-core: the entities with at least this many kept neighbours."),
    ] = None,
    corpus: options.Corpus = None,
    hops: Annotated[
        int, Option(min=0, help="Keep entities up to this many steps from those that --corpus mentions.")
    ] = 1,
    names: options.Names = None,
    titles: options.Titles = None,
    language: options.Language = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    assignments: NamesSettings = None,
    as_json: options.Json = False,
) -> None:
    """Keep a graph's k-core, or the part around the entities that a corpus mentions."""
    reading = _reading_options(language, encoding, header, delimiter, alias_relations, type_relations)
    reading |= _names_settings(assignments) | {"names": names, "titles": titles}
    pruned = ernie_kit.prune_graph(graph, out, core=core, corpus=corpus or (), hops=hops, **reading)
    _show_sizes(pruned, as_json)


@app.command()
@reported
def neighbors(
    entity: Annotated[str, Argument(help="The entity's id, or one of its names.")],
    graph: options.Graph,
    names: options.Names = None,
    language: options.Language = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    assignments: NamesSettings = None,
    as_json: options.Json = False,
) -> None:
    """Show an entity's triples."""
    reading = _reading_options(language, encoding, header, delimiter, alias_relations, type_relations)
    loaded = ernie_kit.load_graph(graph, names=names, **reading, **_names_settings(assignments))
    triples = ernie_kit.graph_neighbors(loaded, entity)

    def with_name(key: str) -> str:
        return f"{key} ({loaded.names[key][0]})" if key in loaded.names else key

    lines = ["  ".join(map(with_name, triple)) for triple in triples]
    show({"triples": triples}, "\n".join(lines), as_json)


@app.command()
@reported
def train(
    graph: options.Graph,
    out: options.Out,
    valid: Annotated[
        str | None,
        Option(help="Validation triples, which decide when training stops.", show_default="5% of the graph"),
    ] = None,
    test: Annotated[
        str | None, Option(help="Test triples, on which the filtered MRR and Hits@k are reported.")
    ] = None,
    dim: Annotated[int | None, Option(help="The number of dimensions of a vector.")] = None,
    model: Annotated[str | None, Option(help="TransE, or any other PyKEEN model.")] = None,
    loss: Annotated[
        str | None, Option(help="softmax, or margin, which is the loss of the 2013 TransE paper.")
    ] = None,
    norm: Annotated[
        int | None, Option(help="The norm of the distance: 2, or 1, which needs --loss margin.")
    ] = None,
    margin: Annotated[float | None, Option(help="The margin of --loss margin.")] = None,
    lr: Annotated[float | None, Option(help="The learning rate.")] = None,
    epochs: Annotated[
        int | None, Option(help="The largest number of epochs. Training may stop earlier.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="The seed of the first vectors, the order of the triples and the negatives.")
    ] = None,
    device: Annotated[str | None, Option(help="cpu or cuda.", show_default="a GPU if there is one")] = None,
    tsinghua: Annotated[
        bool, Option("--tsinghua", help="Also write entity2id.txt and entity2vec.vec.")
    ] = False,
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite",
            help="Replace the vectors in --out even if they were edited or trained differently.",
        ),
    ] = False,
    language: options.Language = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    delimiter: options.GraphDelimiter = None,
    alias_relations: options.AliasRelations = None,
    type_relations: options.TypeRelations = None,
    as_json: options.Json = False,
) -> None:
    """Train entity vectors, and save them with their names."""
    figures = ernie_kit.train_graph(
        graph,
        out,
        valid=valid,
        test=test,
        device=device,
        tsinghua=tsinghua,
        overwrite=overwrite,
        dim=dim,
        model=model,
        loss=loss,
        norm=norm,
        margin=margin,
        lr=lr,
        epochs=epochs,
        seed=seed,
        **_reading_options(language, encoding, header, delimiter, alias_relations, type_relations),
    )
    show(figures, f"{describe(figures)}\nThe vectors are in {out}", as_json)


def _reading_options(
    language: str | None,
    encoding: str | None,
    header: bool | None,
    delimiter: str | None,
    alias_relations: list[str] | None,
    type_relations: list[str] | None,
) -> dict[str, Any]:
    return {
        "language": language or "en",
        "encoding": encoding or "utf-8",
        "header": header,
        "delimiter": delimiter,
        "alias_relations": alias_relations or (),
        "type_relations": type_relations or (),
    }


def _names_settings(assignments: list[str] | None) -> dict[str, Any]:
    settings = options.corpus_settings(assignments)
    if other_keys := [key for key in settings if not key.startswith("names_")]:
        raise InputError(f"--set corpus.{other_keys[0]}: this command takes only the keys corpus.names_*.")
    return settings


def _show_sizes(graph: Any, as_json: bool) -> None:
    sizes = {
        name: len(getattr(graph, name))
        for name in ("triples", "entities", "relations", "names", "titles", "types", "definitions")
    }
    show(sizes, describe(sizes), as_json)
