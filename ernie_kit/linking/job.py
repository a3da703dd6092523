"""`finetune link`: from labelled mentions or terms to a trained linker."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from ernie_kit.config import CorpusConfig
from ernie_kit.corpus.source import Source
from ernie_kit.engine.metrics import StepMetrics
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.heads import save_tuned
from ernie_kit.finetuning.job import Finetuning
from ernie_kit.finetuning.packed_rows import PackedRows
from ernie_kit.finetuning.run import FinetuningRun
from ernie_kit.finetuning.settings import FinetuningSettings, TaskConfig
from ernie_kit.finetuning.task_setup import row_length
from ernie_kit.folders import digest_values
from ernie_kit.linking.contests import contest_rows
from ernie_kit.linking.task import LinkTask
from ernie_kit.linking.term_files import AnswerKey, TermFile, read_term_file
from ernie_kit.linking.term_scores import score_answers
from ernie_kit.linking.trained import TrainedLinker, save_trained_linker
from ernie_kit.model.featurizer import load_featurizer
from ernie_kit.model.network import PARTS
from ernie_kit.model.pretrained import Base, save_pretrained, save_tokenizer
from ernie_kit.progress import log
from ernie_kit.text.document import Document
from ernie_kit.text.vocabulary import load_pretrained
from kg.errors import InputError
from kg.linking.scoring import Gold, GoldLink, score
from kg.terms.index import NameIndex
from kg.terms.training import LabelledTerm, train
from kg.terms.vocabulary import Vocabulary, flat_names


class LinkSettings(FinetuningSettings):
    corpus: CorpusConfig = CorpusConfig()
    """The names and the graph, and the keys that say how to read them."""


class LinkTraining(Finetuning):
    """It keeps the last epoch, because scoring an epoch would need new vectors for all the names."""

    usage = "ernie_kit.load_linker(folder).link(texts)"
    task: LinkTask

    def __init__(
        self, run: FinetuningRun, base: Base, files: dict[str, Path], settings: LinkSettings
    ) -> None:
        if settings.word_attention or settings.segmenters:
            raise InputError("--word-attention is for classify, tag and span, not link.")
        if base.shape.fusion:
            raise InputError(
                f"'{base.name}' fuses entities, so it needs links as its input and cannot be a linker. "
                "Start from its base, or from a model such as ernie-1."
            )
        self._knowledge = Source(settings.corpus.model_copy(update={"encoding": settings.encoding})).knowledge
        super().__init__(run, "link", base, files, settings)
        graph = self._knowledge.graph
        self._fingerprints["names"] = digest_values(self._knowledge.names)
        self._fingerprints["graph"] = graph.fingerprint if graph else None

    def _read_training_file(self, task: str) -> tuple[LinkTask, list[Example]]:
        key = AnswerKey(self._knowledge.names)
        file = read_term_file(self._files["train"], self.settings.file_options(), key)
        labels = {term.label for _, term, _ in file.terms()} if file.has_documents else set()
        config = TaskConfig(
            name="tag", max_length=row_length(self.settings, self.base), labels=sorted(labels)
        )
        featurizer = load_featurizer(self.base, as_characters=file.has_documents)
        return LinkTask(config, featurizer, key), file.examples

    def _training_rows(self) -> PackedRows:
        """Fit the ranker, which also gives each term's rivals. A resumed run fits the same one again."""
        names = self._knowledge.names
        vocabulary = Vocabulary(names, NameIndex.build(flat_names(names)))
        labelled = []
        for term, gold, document in TermFile(self._examples, self.task.has_documents).terms():
            if gold.answers is None or len(gold.answers) > 1 or not term.text.strip():
                continue
            entities = tuple(vocabulary.numbers[entity] for entity in chain(*gold.answers) if entity in names)
            if entities or not gold.answers:
                labelled.append(LabelledTerm(term, entities, document))
        if not any(example.entities for example in labelled):
            raise InputError(f"No training term of {self._files['train']} has exactly one known answer.")
        texts = [example.text for example in self._examples]
        self._sample = list(map(Document, texts if self.task.has_documents else ["; ".join(texts)]))
        log.info("Fitting the ranker on %s terms.", f"{len(labelled):,}")
        self._normalizer, contests = train(labelled, vocabulary)
        windows = (rows for _, rows in self.task.row_groups(self._examples, labelled=True))
        return PackedRows(
            chain(windows, [contest_rows(self.task.featurizer, contests, self.task.config.max_length)])
        )

    def _add_heads(self) -> None:
        if self.task.has_documents:
            super()._add_heads()
        elif self.settings.dropout is not None:
            self.network.encoder.set_dropout(self.settings.dropout)

    def _validation(self) -> Callable[[int], StepMetrics]:
        return lambda step: {}

    def _save_model(self, folder: Path) -> dict[str, Any]:
        if self.task.has_documents:
            save_tuned(self.network, self.task, self.base, folder)
        else:
            save_pretrained(self.network, folder, without=PARTS)
            save_tokenizer(load_pretrained(self.base.name), self.network.shape, folder)
        linker = save_trained_linker(
            folder, self._knowledge, self._normalizer, self._sample, self.settings.runtime.device
        )
        scores = score_answers(linker.normalizer, TermFile(self._scored, self.task.has_documents))
        if self.task.has_documents:
            scores |= _link_scores(linker, self._scored)
        return scores | {"step": int(self.run.metrics[-1]["step"])}


def _link_scores(linker: TrainedLinker, examples: list[Example]) -> dict[str, float]:
    golds = []
    for example in examples:
        links = frozenset(
            GoldLink(start, end, None if answers is None else tuple(chain(*answers)))
            for start, end, _, answers in example.gold
        )
        golds.append(Gold(links, links))
    found = linker.link([example.text for example in examples])
    figures = score(zip(found, golds, strict=True), linker.names)
    return {name: figures[name] for name in ("precision", "recall", "f1")}
