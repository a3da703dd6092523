"""`probe`: measure how well a model fills in hidden entities and facts, with no fine-tuning."""

import math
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

MAX_CLOZES = 10_000

Cloze = tuple[Tokens, slice]
"""One question: a row of tokens, and the positions of the answer in that row."""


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
    """Score the model on entities that are hidden in held-out text, and on `facts` if they are given.

    With no `corpus`, the text is the held-out part of the model's run. Of a prepared `corpus`, the held-out
    part is used. Of a raw `corpus`, all the text is used.

    The facts are also scored in two groups: those that are triples of `graph`, and the others. By default,
    `graph` is the graph of the model's run.

    `reading` holds the `corpus` keys that say how to read the text, the names and the graph. `options` are
    passed to `load`.
    """
    settings = {"encoding": encoding, **(reading or {})}
    loaded = load(model, **options)
    loaded.require("token_head", "masked language model head")
    run = _run_of(loaded)
    if run and not corpus:
        corpus = _store_of(run) or ()
    if not corpus and not facts:
        raise InputError("Give text that the model has not seen with --corpus, or facts with --facts.")

    figures = {}
    if corpus:
        text_config = parse_corpus_config(corpus, settings | {"names": names, "holdout": 0})
        figures["entities"] = _probe_entities(loaded, run, text_config, options.get("trust", ()))
        if not figures["entities"]["count"] and not facts:
            raise InputError("The held-out text has no entity of several tokens. Give more text, or --names.")
    if facts:
        sentences = read_facts(facts, templates, encoding)
        if run and not graph:
            graph_config = run.recipe.corpus
        else:
            graph_config = parse_corpus_config((), settings | {"graph": graph})
        figures |= _probe_facts(loaded, sentences, graph_config)
    return figures


def _run_of(model: Model) -> PretrainingRun | None:
    """The pretraining run that made the model, if the model is still in that run's folder."""
    folder = Path(model.base.name)
    run = PretrainingRun(folder.parent)
    return run if is_claimed(run.folder, "run") and folder == run.model else None


def _store_of(run: PretrainingRun) -> Path | None:
    """The folder of the run's prepared corpus, if it still exists."""
    folder = Path(run.store_paths[0])
    if Store.is_at(folder):
        return folder
    # The run's raw text cannot be used instead, because the model was trained on most of it.
    log.warning("The prepared corpus of %s is missing, and with it the held-out text.", run.folder)
    return None


def _probe_entities(
    model: Model, run: PretrainingRun | None, config: CorpusConfig, trust: Sequence[str]
) -> dict[str, float]:
    if run:
        folder = Path(config.paths[0])
        if Store.is_at(folder) and run.is_its_store(folder):
            run.require_trained_on(folder)
    # The split memory-maps the store's files. No variable may refer to it when the files are removed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        clozes = _entity_clozes(model, _held_out(model, config, Path(scratch), trust))
    return _score(model, clozes)


def _probe_facts(model: Model, facts: Sequence[Fact], config: CorpusConfig) -> dict[str, dict[str, float]]:
    """Score all the facts. If `config` names a graph, also score those in it and those not in it."""
    clozes = _fact_clozes(model, facts)
    figures = {"facts": _score(model, clozes)}
    if config.graph:
        in_graph = _in_graph([fact.triple for fact in facts], config)
        for name, selected in (("facts in the graph", in_graph), ("facts not in the graph", ~in_graph)):
            figures[name] = _score(model, [clozes[index] for index in np.flatnonzero(selected)])
    return figures


def _held_out(model: Model, config: CorpusConfig, scratch: Path, trust: Sequence[str]) -> Split:
    """The text to probe on. A raw corpus is first prepared in the folder `scratch`."""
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
        linker_entities = load_linker(store.folder, *trust).entities
        return replace(split, entity_rows=model.network.entities.rows(linker_entities))
    return split


def _entity_clozes(model: Model, split: Split) -> list[Cloze]:
    """Make a cloze of each entity that has several tokens. The entity's sentence is the context."""
    entities = marks.level_spans(split.marks, marks.ENTITY)
    sentence_indexes = split.sentences.searchsorted(entities[:, 0], "right") - 1
    sentences = np.stack([split.sentences[sentence_indexes], split.sentences[sentence_indexes + 1]], axis=1)
    has_several_tokens = lengths(entities) > 1
    has_context = lengths(sentences) > lengths(entities)
    fits_in_row = lengths(sentences) <= model.room
    usable = np.flatnonzero(has_several_tokens & has_context & fits_in_row)
    if not len(usable):
        return []
    stride = math.ceil(len(usable) / MAX_CLOZES)
    usable = usable[::stride]
    rows = Rows.gather(split, model.featurizer.tokenizer, sentences[usable])
    all_tokens = plain_tokens(rows.ids)
    if rows.entities is not None:
        all_tokens[:, ENTITY] = rows.entities
    answers = entities[usable] - sentences[usable, :1] + model.featurizer.template.text_start()
    clozes = []
    for tokens, (start, end) in zip(np.split(all_tokens, rows.starts[1:]), answers.tolist(), strict=True):
        # Unlink the answer's entity at every mention in the row, and not only at the hidden mention.
        links_to_answer = np.isin(tokens[:, ENTITY], tokens[start:end, ENTITY])
        tokens[links_to_answer, ENTITY] = NO_ENTITY
        clozes.append((tokens, slice(start, end)))
    return clozes


def _fact_clozes(model: Model, facts: Sequence[Fact]) -> list[Cloze]:
    """Make a cloze of each fact, with the fact's object as the answer."""
    texts = [fact.text for fact in facts]
    links = [_subject_link(fact) for fact in facts]
    answers = [[fact.answer] for fact in facts]
    encoded_texts = model.featurizer.read(texts, links, answers)
    text_start = model.featurizer.template.text_start()
    clozes = []
    for encoded, fact in zip(encoded_texts, facts, strict=True):
        start, end = encoded.token_span(*fact.answer)
        clozes.append((model.featurizer.row(encoded.tokens), slice(text_start + start, text_start + end)))
    return clozes


def _subject_link(fact: Fact) -> list[Mention]:
    """Only the subject is linked. If it is the same entity as the answer, nothing is linked."""
    head, _, tail = fact.triple
    return [] if head == tail else [Mention(*fact.subject, head, 1.0)]


def _in_graph(triples: Sequence[tuple[str, str, str]], config: CorpusConfig) -> Flags:
    subjects = {head for head, _, _ in triples}
    graph = read_corpus_graph(config)
    known = {triple for triple in graph.labelled() if triple[0] in subjects}
    return np.array([triple in known for triple in triples])


@torch.no_grad()
def _score(model: Model, clozes: Sequence[Cloze]) -> dict[str, float]:
    """Hide all the tokens of each answer at once. An answer is correct only if every token is correct."""
    if not clozes:
        return {"count": 0}
    correct_by_answer = []
    losses = []
    for batch in by_length([tokens for tokens, _ in clozes], model.hardware.inference_tokens):
        feed = model.featurizer.feed([clozes[index][0] for index in batch])
        answers = [clozes[index][1] for index in batch]
        answer_positions = [
            np.arange(answer.start, answer.stop) + row_start
            for answer, row_start in zip(answers, feed.starts, strict=True)
        ]
        masked_positions = np.concatenate(answer_positions)
        labels = to_device(feed.ids[masked_positions], model.network.device)
        feed.ids[masked_positions] = model.featurizer.tokenizer.mask_id
        with model.hardware.autocast():
            logits = model.network.predict_tokens(model.network(feed, masked_positions).tokens).float()
        losses += torch.nn.functional.cross_entropy(logits, labels, reduction="none").tolist()
        is_correct = (logits.argmax(-1) == labels).cpu().numpy()
        answer_ends = np.cumsum([len(positions) for positions in answer_positions])
        correct_by_answer += np.split(is_correct, answer_ends[:-1])
    return {
        "count": len(clozes),
        "accuracy": float(np.mean([correct.all() for correct in correct_by_answer])),
        "token_accuracy": float(np.concatenate(correct_by_answer).mean()),
        "loss": float(np.mean(losses)),
    }
