"""`import`: Tsinghua ERNIE's released checkpoint, as a model that reads raw text."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.source import LINKER_SAMPLE, Source
from ernie_kit.corpus.table_options import titles_options
from ernie_kit.folders import atomic, require_vacant
from ernie_kit.linkers import save_linker
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.pretrained import Base, save_pretrained, save_tokenizer
from ernie_kit.text.vocabulary import load_pretrained
from kg.embedding.vectors import Vectors
from kg.errors import InputError
from kg.linking.contract import Knowledge
from kg.linking.linker import EvidenceLinker
from kg.names import Names
from kg.titles import read_titles


def import_model(
    checkpoint: PathLike,
    vectors: PathLike,
    out: PathLike,
    *,
    names: Paths | None = None,
    graph: PathLike | None = None,
    titles: PathLike | None = None,
    corpus: Paths = (),
    **settings: Any,
) -> Path:
    """The vectors keep their scale, since the weights were trained on them as they are.

    The linker is built from `names`, `graph`, `titles` and `corpus`. By default the names are the page titles
    of `entity_map.txt` beside the vectors. `settings` are the `corpus` keys that say how to read those files.
    """
    base = Base(str(checkpoint))
    out = require_vacant(Path(out))
    vectors = Path(vectors).expanduser()
    if not base.shape.fusion:
        raise InputError(f"{checkpoint} has no mix or norm in its layer_types. Use it as a --base as it is.")
    titles = titles or min(vectors.glob("entity_map.txt*"), default=None)
    files = {"names": names, "graph": graph, "titles": titles}
    source = Source(parse_corpus_config(corpus, settings | files))
    if names or graph:
        knowledge = source.knowledge
    elif titles:
        pages = read_titles(Path(titles), titles_options(source.config))
        named = Names()
        for title, entity in pages.items():
            named.setdefault(entity, []).append(title)
        knowledge = Knowledge(named, None, pages)
    else:
        raise InputError(f"{vectors} has no entity_map.txt. Name the entities with --names.")
    table = Vectors.load(vectors)
    if table.table.shape[1] != base.shape.fusion.width:
        raise InputError(f"{vectors} has vectors {table.table.shape[1]} wide, not {base.shape.fusion.width}.")
    if set(table.entities).isdisjoint(knowledge.entities):
        raise InputError(
            f"No named entity has a vector in {vectors}, whose ids are like '{table.entities[0]}'."
        )

    network, lacking = base.load(entities=Entities(replace(table, relations=[], relation_table=None)))
    with atomic(out) as draft:
        save_pretrained(network, draft, without=lacking)
        save_tokenizer(load_pretrained(str(checkpoint)), network.shape, draft)
        linker = EvidenceLinker.build(knowledge, source.sample(LINKER_SAMPLE))
        save_linker(linker, "evidence", draft / "linker")
    source.report.finish()
    return out
