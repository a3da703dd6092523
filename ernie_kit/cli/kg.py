"""`ernie-kit kg …`"""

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
    reading = _reading(language, encoding, header, delimiter, alias_relations, type_relations)
    reading |= _names_settings(assignments)
    _show_sizes(ernie_kit.import_graph(graph, out, names=names, titles=titles, **reading), as_json)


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
    figures = ernie_kit.graph_stats(
        graph, **_reading(language, encoding, header, delimiter, alias_relations, type_relations)
    )
    show(figures, describe(figures), as_json)


@app.command()
@reported
def prune(
    graph: options.Graph,
    out: options.Out,
    core: Annotated[
        int | None, Option(min=1, help="Keep entities with at least this many neighbours.")
    ] = None,
    corpus: options.Corpus = None,
    hops: Annotated[int, Option(min=0, help="How far to go from the entities that --corpus mentions.")] = 1,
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
    reading = _reading(language, encoding, header, delimiter, alias_relations, type_relations)
    reading |= _names_settings(assignments) | {"names": names, "titles": titles}
    _show_sizes(
        ernie_kit.prune_graph(graph, out, core=core, corpus=corpus or (), hops=hops, **reading), as_json
    )


@app.command()
@reported
def neighbors(
    entity: Annotated[str, Argument(help="An id or a name.")],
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
    reading = _reading(language, encoding, header, delimiter, alias_relations, type_relations)
    loaded = ernie_kit.load_graph(graph, names=names, **reading, **_names_settings(assignments))
    triples = ernie_kit.graph_neighbors(loaded, entity)
    named = (
        [f"{key} ({loaded.names[key][0]})" if key in loaded.names else key for key in row] for row in triples
    )
    show({"triples": triples}, "\n".join(map("  ".join, named)), as_json)


@app.command()
@reported
def train(
    graph: options.Graph,
    out: options.Out,
    valid: Annotated[str | None, Option(help="Triples to stop on.", show_default="5% of the graph")] = None,
    test: Annotated[str | None, Option(help="Triples to report filtered MRR and Hits@k on.")] = None,
    dim: Annotated[int | None, Option(help="The vectors' width.")] = None,
    model: Annotated[str | None, Option(help="TransE, or any other PyKEEN model.")] = None,
    loss: Annotated[str | None, Option(help="softmax, or margin for the 2013 recipe.")] = None,
    norm: Annotated[int | None, Option(help="2, or 1 with the margin loss.")] = None,
    margin: Annotated[float | None, Option(help="Of the margin loss.")] = None,
    lr: Annotated[float | None, Option(help="The learning rate.")] = None,
    epochs: Annotated[int | None, Option(help="At most.")] = None,
    seed: Annotated[int | None, Option(help="Of the start, the order and the negatives.")] = None,
    device: Annotated[str | None, Option(help="cpu or cuda.", show_default="a GPU if there is one")] = None,
    tsinghua: Annotated[
        bool, Option("--tsinghua", help="Also write entity2id.txt and entity2vec.vec.")
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace other vectors that --out holds.")] = False,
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
        **_reading(language, encoding, header, delimiter, alias_relations, type_relations),
    )
    show(figures, f"{describe(figures)}\nThe vectors are in {out}", as_json)


def _reading(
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
    if others := [key for key in settings if not key.startswith("names_")]:
        raise InputError(f"--set corpus.{others[0]}: this command takes only the keys corpus.names_*.")
    return settings


def _show_sizes(graph: Any, as_json: bool) -> None:
    sizes = {
        name: len(getattr(graph, name))
        for name in ("triples", "entities", "relations", "names", "titles", "types", "definitions")
    }
    show(sizes, describe(sizes), as_json)
