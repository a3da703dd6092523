"""`vocab`: a character model in, a word-level model out."""

import shutil
from pathlib import Path
from typing import Any

from ernie_kit import sample
from ernie_kit.config import PathLike, Paths, parse_corpus_config
from ernie_kit.corpus.source import Source
from ernie_kit.corpus.tokenized_source import WORDS_SAMPLE
from ernie_kit.folders import atomic, require_vacant
from ernie_kit.model.conversion import with_vocabulary
from ernie_kit.model.pretrained import Base, save_pretrained, save_tokenizer
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.text.vocabulary import load_pretrained
from ernie_kit.text.word_choice import grow_vocabulary
from kg.errors import InputError


def add_words(
    base: PathLike, out: PathLike, *, corpus: Paths = (), words: int = 20_000, **settings: Any
) -> dict[str, Any]:
    """Save `base` with a word-level vocabulary in `out`. `settings` are a recipe's `corpus` keys.

    Returns the entries, and the tokens and unknown share of the corpus, or else of the built-in sample, each
    `before` and `after`.
    """
    source = Source(parse_corpus_config(corpus, settings | {"words": words}))
    out = require_vacant(Path(out))
    checkpoint = Base(str(base))
    pretrained = load_pretrained(str(base))
    network, lacking = checkpoint.load()
    texts = [part.text for part in source.sample(WORDS_SAMPLE)]
    source.report.finish()
    if corpus and not texts:
        raise InputError(f"The corpus is empty: {', '.join(source.config.paths)} holds no text.")
    grown = grow_vocabulary(
        pretrained, words, texts if source.config.words_from == "corpus" else (), source.names
    )
    old = Tokenizer(pretrained)
    new = Tokenizer(grown)
    network = with_vocabulary(network, old, new.vocabulary)
    with atomic(out) as draft:
        save_pretrained(network, draft, lacking, checkpoint.heads)
        save_tokenizer(grown, network.shape, draft)
        if checkpoint.linker_folder:
            shutil.copytree(checkpoint.linker_folder, draft / "linker")
    texts = texts or [sample.CORPUS.read_text("utf-8")]
    figures = {"before": _measure(old, texts), "after": _measure(new, texts)}
    return {"text": "corpus" if corpus else "built-in sample"} | figures


def _measure(tokenizer: Tokenizer, texts: list[str]) -> dict[str, float]:
    ids = tokenizer.encode(*texts).ids
    return {
        "entries": len(tokenizer.vocabulary),
        "tokens": len(ids),
        "tokens_per_character": len(ids) / sum(map(len, texts)),
        "unknown": float((ids == tokenizer.unknown_id).mean()),
    }
