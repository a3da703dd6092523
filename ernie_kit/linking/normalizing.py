"""`normalize`: map terms, as people wrote them, to the user's own entities."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any

from ernie_kit.config import PathLike, given, parse_corpus_config
from ernie_kit.corpus.source import Source
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.linkers import find_linker, load_linker
from ernie_kit.linking.index_cache import cached_index
from ernie_kit.linking.term_files import AnswerKey, read_term_file
from ernie_kit.linking.term_scores import TOP, score_answers
from ernie_kit.progress import log
from kg.errors import InputError
from kg.terms.normalizer import Normalizer
from kg.terms.term import Normalized
from kg.terms.vocabulary import Vocabulary, flat_names

_FILE_OPTIONS = ("header", "delimiter", "columns", "offsets")
_TERMS_AT_ONCE = 8192


def build_normalizer(
    model: PathLike | None = None, *, device: str | None = None, **settings: Any
) -> Normalizer:
    """A normalizer for the entities of the settings `names` and `graph`.

    `model` is an encoder, whose vectors then help. A model from `finetune link` has its own entities.
    """
    config = parse_corpus_config((), settings)
    names = Source(config).knowledge.names if config.names or config.graph else None
    if not model:
        if not names:
            raise InputError("Give the entities with --names or --graph, or a --model from `finetune link`.")
        return Normalizer(Vocabulary(names, cached_index(flat_names(names))))

    # These import torch, which takes seconds.
    from ernie_kit.linking.term_vectors import TermEncoder, load_encoder
    from ernie_kit.linking.trained import TrainedLinker

    linker = load_linker(model, config.linker) if find_linker(model) else None
    if isinstance(linker, TrainedLinker):
        if names in (None, linker.names):
            linker.device = device
            return linker.normalizer
        log.warning("The model was trained with other names. Only its encoder is used, and not its aliases.")
    names = names or getattr(linker, "names", None)
    if not names:
        raise InputError(f"'{model}' has no entities of its own. Give them with --names or --graph.")
    loaded = load_encoder(model, device)
    encode = TermEncoder(loaded)
    model_key = loaded.base.fingerprint, loaded.base.featurizer_fingerprints
    return Normalizer(Vocabulary(names, cached_index(flat_names(names), encode, model_key)), encode)


def normalize(file: PathLike, *, top: int = TOP, **options: Any) -> Iterator[Normalized]:
    """Yield each term of the file with its `top` candidates.

    `options` are those of `build_normalizer`, and `encoding`, `header`, `delimiter`, `columns` and `offsets`.
    Here `header` is about the terms' file, and `graph_header` about the graph's.
    """
    if top < 1:
        raise InputError("--top must be at least 1.")
    terms = [term for term, _, _ in read_term_file(Path(file), _take_file_options(options)).terms()]
    normalizer = build_normalizer(**options)
    for group in batched(terms, _TERMS_AT_ONCE):
        yield from normalizer.normalize(group, top)


def score_terms(file: PathLike, **options: Any) -> dict[str, float]:
    """The accuracy on a file of terms with their answers. `options` are those of `normalize`."""
    file_options = _take_file_options(options)
    normalizer = build_normalizer(**options)
    return score_answers(
        normalizer, read_term_file(Path(file), file_options, AnswerKey(normalizer.vocabulary.names))
    )


def _take_file_options(options: dict[str, Any]) -> FileOptions:
    """Remove the options of the terms' file. The encoding stays, because it is also that of the names."""
    taken = {key: options.pop(key, None) for key in _FILE_OPTIONS}
    options["header"] = options.pop("graph_header", None)
    return FileOptions(**given(taken | {"encoding": options.get("encoding")}))
