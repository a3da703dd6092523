"""The speed of `normalize` beside scikit-learn's TF-IDF and the search of sentence-transformers.

    ERNIE_KIT_DATA=… python benchmarks/normalizing.py [--million]

The names are MEDIC's, and the terms are the distinct mentions of two dev files. Each side has its index
before the clock starts. `--million` measures the memory for a million names instead.
"""

import argparse
import resource
import time

import numpy as np
from normalizing_data import DOMAINS, ENGLISH

import ernie_kit
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.linking.term_files import read_term_file
from kg.names import read_names
from kg.terms.index import NameIndex, unit
from kg.terms.normalizer import Normalizer
from kg.terms.vocabulary import Vocabulary, flat_names

NAMES = DOMAINS["bc5cdr"].names


def report(label: str, search, terms: list[str]) -> None:
    search(terms[:20])
    started = time.perf_counter()
    search(terms)
    print(f"| {label} | {len(terms) / (time.perf_counter() - started):,.0f} terms/s |", flush=True)


def tfidf_search(names: list[str]):
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    postings = vectorizer.fit_transform(names).T.tocsr()

    def search(terms: list[str]) -> list:
        cosines = vectorizer.transform(terms) @ postings
        rows = zip(
            *(np.split(array, cosines.indptr[1:-1]) for array in (cosines.indices, cosines.data)), strict=True
        )
        return [
            columns[np.argpartition(values, -10)[-10:]] if len(values) > 10 else columns
            for columns, values in rows
        ]

    return search


def sentence_search(vectors: np.ndarray):
    """The search takes as long for any vectors, so it is given ours."""
    import torch
    from sentence_transformers import SentenceTransformer, util

    model = SentenceTransformer(ENGLISH)
    corpus = torch.from_numpy(vectors).float().to(model.device)

    def search(terms: list[str]) -> list:
        queries = model.encode(terms, batch_size=128, convert_to_tensor=True, normalize_embeddings=True)
        return util.semantic_search(queries, corpus, top_k=10, score_function=util.dot_score)

    return search


def million(terms: list[str]) -> None:
    """Each name is one of MEDIC's with a word of another. The vectors are random, of MiniLM's width."""
    rng = np.random.default_rng(0)
    real = flat_names(read_names(NAMES))
    texts = [
        f"{real[a]} {real[b].split()[0]}" for a, b in rng.integers(len(real), size=(1_000_000, 2)).tolist()
    ]
    names = {f"E{first}": texts[first : first + 4] for first in range(0, len(texts), 4)}

    def encode(texts: list[str]) -> np.ndarray:
        return unit(rng.standard_normal((len(texts), 384), np.float32))

    for label, encoder in (("n-grams", None), ("n-grams and vectors", encode)):
        normalizer = Normalizer(Vocabulary(names, NameIndex.build(texts, encoder)), encoder)
        report(f"A million names, {label}", normalizer.normalize, terms[:500])
        print(f"Peak: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")
        del normalizer


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--million", action="store_true")
    files = [read_term_file(DOMAINS[name].dev, FileOptions()) for name in ("bc5cdr", "ncbi_disease")]
    terms = sorted({term.text for file in files for term, _, _ in file.terms()})
    if parser.parse_args().million:
        million(terms)
        return
    plain = ernie_kit.build_normalizer(names=NAMES)
    report("ernie-kit", plain.normalize, terms)
    report("scikit-learn", tfidf_search(plain.vocabulary.texts), terms)
    with_model = ernie_kit.build_normalizer(ENGLISH, names=NAMES)
    report("ernie-kit with MiniLM", with_model.normalize, terms)
    report("sentence-transformers", sentence_search(with_model.vocabulary.index.vectors), terms)


if __name__ == "__main__":
    main()
