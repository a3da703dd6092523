"""The word-level tokenizer as `transformers` saves and loads it."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers
from transformers.tokenization_python import PythonBackend
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from ernie_kit.text.pieces import split_pieces
from ernie_kit.text.word_level import SPECIAL_TOKENS, WORDS_FILE, character_backend, merge_words, word_ids
from kg.characters import to_codes
from kg.chinese import ChineseRuns, Jieba
from kg.manifest import read_manifest, write_manifest

VERSION = 1
NOTICE = "this tokenizer cuts Chinese words: install ernie-kit from a clone, and import ernie_kit first"
_SPECIAL = dict(
    zip(("pad_token", "unk_token", "cls_token", "sep_token", "mask_token"), SPECIAL_TOKENS, strict=True)
)


class ErnieKitWordTokenizer(PythonBackend):
    """The ids depend only on the text, the vocabulary and the `dictionary` of words added to jieba."""

    vocab_files_names = {"words_file": WORDS_FILE}  # noqa: RUF012
    model_input_names = ["input_ids", "token_type_ids", "attention_mask"]  # noqa: RUF012

    def __init__(
        self,
        words_file: str | None = None,
        *,
        vocabulary: Mapping[str, int] | None = None,
        dictionary: Iterable[str] = (),
        lower_case: bool = True,
        **options: Any,
    ) -> None:
        if words_file:
            saved = read_manifest(
                Path(words_file), VERSION, vocabulary=dict, dictionary=list, lower_case=bool
            )
            vocabulary = saved["vocabulary"]
            dictionary = saved["dictionary"]
            lower_case = saved["lower_case"]
        self._ids = dict(vocabulary or {})
        self.dictionary = sorted(dictionary)
        self.lower_case = lower_case
        self._tokens = {index: token for token, index in self._ids.items()}
        super().__init__(**_SPECIAL | options | {"special_tokens_pattern": "cls_sep"})  # type: ignore[no-untyped-call]

    @cached_property
    def characters(self) -> TokenizersBackend:
        """A character-level tokenizer with the same vocabulary. It is a standard class that gives offsets."""
        return TokenizersBackend(
            tokenizer_object=character_backend(self._ids, self.lower_case),
            model_max_length=self.model_max_length,
            model_input_names=self.model_input_names,
            **_SPECIAL,
        )

    @property
    def vocab_size(self) -> int:
        return len(self._ids)

    def get_vocab(self) -> dict[str, int]:
        return self._ids | self.added_tokens_encoder

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str, ...]:
        words = Path(save_directory, WORDS_FILE)
        guard = Path(save_directory, "tokenizer.json")
        content = {"lower_case": self.lower_case, "dictionary": self.dictionary, "vocabulary": self._ids}
        write_manifest(words, VERSION, content)
        # When `transformers` does not know a tokenizer class, it falls back to a standard class, which would
        # silently cut words into characters. The standard class reads this file first, fails, and quotes the
        # version in its error. So the version holds our notice.
        guard.write_text(json.dumps({"version": NOTICE}), "utf-8")
        return str(words), str(guard)

    def _encode_plus(self, *texts: Any, **options: Any) -> Any:
        if options.get("return_offsets_mapping"):
            raise NotImplementedError("For offsets at word level, use ernie_kit.Tokenizer.from_pretrained.")
        return super()._encode_plus(*texts, **options)

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return " ".join(tokens).replace(" ##", "")

    @cached_property
    def _character_backend(self) -> tokenizers.Tokenizer:
        return character_backend(self._ids, self.lower_case)

    @cached_property
    def _segmenter(self) -> Jieba:
        return Jieba(self.dictionary)

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return word_ids(self._ids)

    def _tokenize(self, text: str, **options: Any) -> list[str]:
        ids, offsets = split_pieces(self._character_backend, [text])
        words, spans = ChineseRuns(to_codes(text)).cut(self._segmenter.cut)
        ids, _ = merge_words(ids, offsets, words, spans, self._word_ids)
        return [self._tokens[token] for token in ids.tolist()]

    def _convert_token_to_id(self, token: str) -> int:
        return self._ids.get(token, self._ids["[UNK]"])

    def _convert_id_to_token(self, index: int) -> str:
        return self._tokens.get(index, "[UNK]")
