"""`probe`: what a model can fill in, with no fine-tuning."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ernie_kit.config import CorpusConfig, PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.preparation import build_store, prepared_store
from ernie_kit.corpus.source import Source, read_corpus_graph
from ernie_kit.corpus.store import Split, Store
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.folders import is_claimed
from ernie_kit.inference.model import Model, load
from ernie_kit.linkers import load_linker, saved_kind
from ernie_kit.model.featurizer import ENTITY, Tokens, by_length, plain_tokens
from ernie_kit.model.feed import NO_ENTITY, to_device
from ernie_kit.objectives.rows import Rows
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.progress import log
from ernie_kit.study.facts import Fact, read_facts
from ernie_kit.text import marks
from kg.errors import InputError
from kg.linking.contract import Mention
from masking.spans import Flags, lengths

MOST_CLOZES = 10_000

Cloze = tuple[Tokens, slice]
"""A row, and the answer's tokens in it."""


def probe(
    model: PathLike,
    *,
    corpus: Paths = (),
    names: Paths | None = None,
    facts: PathLike | None = None,
    templates: PathLike | None = None,
    graph: PathLike | None = None,
    encoding: str = "utf-8",
    reading: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, dict[str, float]]:
    """Score entity cloze on held-out text, and `facts` if given. `options` are those of `load`.

    The text is the held-out part of the model's run or of a prepared `corpus`, or all of a raw one. Facts are
    split by whether they are triples of `graph`, which by default is the run's. `reading` holds the `corpus`
    keys that say how to read the text, the names and the graph.
    """
    settings = {"encoding": encoding, **(reading or {})}
    loaded = load(model, **options)
    loaded.require("token_head", "masked language model head")
    run = PretrainingRun(Path(loaded.base.name).parent)
    recipe = run.recipe if is_claimed(run.folder, "run") and Path(loaded.base.name) == run.model else None
    figures = {}
    if recipe and not corpus:
        if Store.is_at(store := Path(run.store_paths[0])):
            corpus = store
        else:  # The run's raw text cannot stand in: the model was trained on most of it.
            log.warning("The prepared corpus of %s is missing, and with it the held-out text.", run.folder)
    if corpus:
        text = parse_corpus_config(corpus, settings | {"names": names, "holdout": 0})
        if recipe and Store.is_at(store := Path(text.paths[0])) and run.is_its_store(store):
            run.require_trained_on(store)
        # The split maps the store's files, so no name may hold it when they are removed.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            clozes = _entity_clozes(loaded, _held_out(loaded, text, Path(scratch), options.get("trust", ())))
        figures["entities"] = _score(loaded, clozes)
        if not figures["entities"]["count"] and not facts:
            raise InputError("The held-out text has no entity of several tokens. Give more text, or --names.")
    elif not facts:
        raise InputError("Give text that the model has not seen with --corpus, or facts with --facts.")
    if facts:
        clozes, triples = _fact_clozes(loaded, read_facts(facts, templates, encoding))
        figures["facts"] = _score(loaded, clozes)
        config = (
            recipe.corpus if recipe and not graph else parse_corpus_config((), settings | {"graph": graph})
        )
        if config.graph:
            known = _in_graph(triples, config)
            for name, flags in (("facts in the graph", known), ("facts not in the graph", ~known)):
                figures[name] = _score(loaded, [clozes[index] for index in np.flatnonzero(flags)])
    return figures


def _held_out(model: Model, config: CorpusConfig, scratch: Path, trust: Sequence[str]) -> Split:
    store = prepared_store(config)
    if store and store.fingerprint["tokenizer"] != model.featurizer.tokenizer.fingerprint:
        raise InputError(f"{store.folder} was prepared with another tokenizer than the model's.")
    if store:
        split = store.validation
    else:
        if linker := model.base.linker_folder:
            config = config.model_copy(update={"linker": saved_kind(linker, *trust)})
        store = build_store(TokenizedSource(Source(config, linker=linker), model.base.name), scratch)
        split = store.train
    if model.network.entities and store.linker_folder.exists():
        return replace(
            split, entity_rows=model.network.entities.rows(load_linker(store.folder, *trust).entities)
        )
    return split


def _entity_clozes(model: Model, split: Split) -> list[Cloze]:
    """Each entity of several tokens, in its sentence."""
    entities = marks.level_spans(split.marks, marks.ENTITY)
    sentence = split.sentences.searchsorted(entities[:, 0], "right") - 1
    around = np.stack([split.sentences[sentence], split.sentences[sentence + 1]], axis=1)
    usable = np.flatnonzero(
        (lengths(entities) > 1) & (lengths(around) > lengths(entities)) & (lengths(around) <= model.room)
    )
    if not len(usable):
        return []
    usable = usable[:: -(-len(usable) // MOST_CLOZES)]
    rows = Rows.gather(split, model.featurizer.tokenizer, around[usable])
    all_tokens = plain_tokens(rows.ids)
    if rows.entities is not None:
        all_tokens[:, ENTITY] = rows.entities
    answers = entities[usable] - around[usable, :1] + model.featurizer.template.text_start()
    clozes = []
    for tokens, (start, end) in zip(np.split(all_tokens, rows.starts[1:]), answers.tolist(), strict=True):
        # The answer's entity goes from every mention in the row, and not only from the hidden one.
        tokens[np.isin(tokens[:, ENTITY], tokens[start:end, ENTITY]), ENTITY] = NO_ENTITY
        clozes.append((tokens, slice(start, end)))
    return clozes


def _fact_clozes(model: Model, facts: Sequence[Fact]) -> tuple[list[Cloze], list[tuple[str, str, str]]]:
    """Only the subject is linked."""
    texts = [f.text for f in facts]
    answers = [[f.answer] for f in facts]
    triples = [f.triple for f in facts]
    links = [[Mention(*f.subject, f.triple[0], 1.0)] if f.triple[0] != f.triple[2] else [] for f in facts]
    read = model.featurizer.read(texts, links, answers)
    first = model.featurizer.template.text_start()
    clozes = []
    for text, fact in zip(read, facts, strict=True):
        start, end = text.token_span(*fact.answer)
        clozes.append((model.featurizer.row(text.tokens), slice(first + start, first + end)))
    return clozes, triples


def _in_graph(triples: Sequence[tuple[str, str, str]], config: CorpusConfig) -> Flags:
    subjects = {head for head, _, _ in triples}
    graph = read_corpus_graph(config)
    known = {triple for triple in graph.labelled() if triple[0] in subjects}
    return np.array([triple in known for triple in triples])


@torch.no_grad()
def _score(model: Model, clozes: Sequence[Cloze]) -> dict[str, float]:
    """All of an answer's tokens are hidden at once, and it is right only if each is."""
    if not clozes:
        return {"count": 0}
    right = []
    losses = []
    for chosen in by_length([tokens for tokens, _ in clozes], model.hardware.inference_tokens):
        feed = model.featurizer.feed([clozes[index][0] for index in chosen])
        answers = [clozes[index][1] for index in chosen]
        hidden = np.concatenate(
            [np.arange(own.start, own.stop) + at for own, at in zip(answers, feed.starts, strict=True)]
        )
        labels = to_device(feed.ids[hidden], model.network.device)
        feed.ids[hidden] = model.featurizer.tokenizer.mask_id
        with model.hardware.autocast():
            logits = model.network.predict_tokens(model.network(feed, hidden).tokens).float()
        losses += torch.nn.functional.cross_entropy(logits, labels, reduction="none").tolist()
        right += np.split(
            (logits.argmax(-1) == labels).cpu().numpy(),
            np.cumsum([own.stop - own.start for own in answers])[:-1],
        )
    return {
        "count": len(clozes),
        "accuracy": float(np.mean([own.all() for own in right])),
        "token_accuracy": float(np.concatenate(right).mean()),
        "loss": float(np.mean(losses)),
    }
