"""Getting a `transformers` tokenizer: a base model's own, or one learned from a corpus."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import models, trainers
from xopen import xopen

from ernie_kit.hub import find_file
from kg.errors import InputError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
PLACEHOLDER = re.compile(r"\[\w+\]|<\|?\w+\|?>")
"""Entries such as [unused7] and <S>, which no text produces."""


def load_pretrained(base: str) -> PreTrainedTokenizerBase:
    """The base's tokenizer, folding case if its vocabulary has no capitals.

    bert-base-chinese is set to keep case, yet its vocabulary is lower case, which makes `NBA` unknown.
    """
    from transformers import BertTokenizer

    file = find_file(base, "tokenizer.json", "vocab.txt", "vocab.txt.gz")
    options: dict[str, Any] = {} if file.name == "tokenizer.json" else {"vocab": read_vocabulary(file)}
    tokenizer = _load(base, file, options)
    if isinstance(tokenizer, BertTokenizer) and not tokenizer.do_lower_case and _is_lower_case(tokenizer):
        # Left unset, `strip_accents` would follow `do_lower_case` and change more than case.
        options |= {"do_lower_case": True, "strip_accents": bool(tokenizer.strip_accents)}
        tokenizer = _load(base, file, options)
    return tokenizer


def _load(base: str, file: Path, options: dict[str, Any]) -> PreTrainedTokenizerBase:
    from transformers import AutoTokenizer, BertTokenizer

    try:
        if "vocab" not in options:
            loaded: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
                base, trust_remote_code=False, **options
            )
            return loaded
        if missing := [token for token in SPECIAL_TOKENS if token not in options["vocab"]]:
            raise InputError(f"{file} lacks {', '.join(missing)}, so it is not a BERT vocabulary.")
        if not Path(base).is_dir() or file.with_name("tokenizer_config.json").exists():
            kind = json.loads(find_file(base, "tokenizer_config.json", "config.json").read_bytes())
            if not re.fullmatch(r"(Bert|Ernie)Tokenizer(Fast)?", kind.get("tokenizer_class") or "BertTokenizer"):
                raise InputError(f"'{base}' needs {kind['tokenizer_class']}, which has no tokenizer.json.")
        if file.suffix == ".gz":
            return BertTokenizer(**options)
        loaded = BertTokenizer.from_pretrained(base, **options)
        return loaded
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the tokenizer of '{base}': {str(error).splitlines()[0]}") from error


def _is_lower_case(tokenizer: PreTrainedTokenizerBase) -> bool:
    return all(token == token.lower() or PLACEHOLDER.fullmatch(token) for token in tokenizer.get_vocab())


def read_vocabulary(path: Path) -> dict[str, int]:
    """A token a line, or ERNIE 1.0's `token<TAB>id`. A blank line and U+2028 each hold an id."""
    with xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        lines = [line.removesuffix("\n") for line in file]
    numbered = [re.fullmatch(r"(.*)\t(\d+)", line) for line in lines if line]
    if all(numbered):
        return {match[1]: int(match[2]) for match in numbered if match}
    return {token: index for index, token in enumerate(lines)}


def learn_pretrained(texts: Sequence[str], size: int) -> PreTrainedTokenizerBase:
    """An uncased WordPiece tokenizer of at most `size` entries, or as many as the characters need."""
    from transformers import BertTokenizer

    backend = BertTokenizer().backend_tokenizer
    # The trainer numbers its `##x` entries in hash order and breaks ties by id. Listing them fixes the result.
    probe = backend.normalizer.normalize_str(" ".join(f"a{character}" for character in set().union(*texts)))
    joining = {character for word, _ in backend.pre_tokenizer.pre_tokenize_str(probe) for character in word[1:]}
    listed = [*SPECIAL_TOKENS, *sorted(f"##{character}" for character in joining)]
    backend.model = models.WordPiece(unk_token="[UNK]")
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, min_frequency=2, special_tokens=listed, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return BertTokenizer(vocab=backend.get_vocab(with_added_tokens=False))
