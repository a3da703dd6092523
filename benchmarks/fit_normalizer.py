"""Fit the normalizer's default weights, and print them for kg/terms/weights.py.

    ERNIE_KIT_DATA=… python benchmarks/fit_normalizer.py

It reads only training files. For "no match", the terms that name nothing are BC5CDR's chemicals, and CMeEE's
entities other than procedures.
"""

import gzip
import json

import numpy as np
from normalizing_data import DATA, DOMAINS
from sklearn.linear_model import LogisticRegression

import ernie_kit
from ernie_kit.finetuning.files.options import FileOptions
from ernie_kit.linking.term_files import AnswerKey, read_term_file
from kg.terms import weights
from kg.terms.evidence import Evidence
from kg.terms.normalizer import Normalizer
from kg.terms.ranker import Lesson, fit_ranker
from kg.terms.term import Term, spelt_out
from kg.terms.training import LabelledTerm, train

LEAST_VERBATIM = 3.0
"""Labelled data often prefer a narrower entity to the one with the exact name. Users expect the exact one."""
STRANGERS = 0.15
"""The assumed share of a user's terms that name nothing."""


def labelled_terms(domain, normalizer: Normalizer) -> list[LabelledTerm]:
    vocabulary = normalizer.vocabulary
    terms = read_term_file(domain.train, FileOptions(), AnswerKey(vocabulary.names)).terms()
    labelled = [
        LabelledTerm(
            term, tuple(vocabulary.numbers[key] for key in gold.answers[0] if key in vocabulary.names), index
        )
        for term, gold, index in terms
        if len(gold.answers) == 1
    ]
    return [example for example in dict.fromkeys(labelled) if example.entities]


def strangers(name: str) -> list[Term]:
    if name == "yidu_n7k":
        records = json.loads(gzip.decompress((DATA / "zh/cmeee/train.json.gz").read_bytes()))
        texts = [item["entity"] for record in records for item in record["entities"] if item["type"] != "pro"]
    else:
        with gzip.open(DATA / "en/bc5cdr/CDR_TrainingSet.PubTator.txt.gz", "rt") as file:
            texts = [line.split("\t")[3] for line in file if "\tChemical\t" in line]
    return [Term(text) for text in list(dict.fromkeys(texts))[:500]]


def show(name: str, values: dict[str, float]) -> None:
    print(
        f"{name} = {json.dumps({key: round(float(value), 2) for key, value in values.items()})}", flush=True
    )


def fit_defaults(with_vectors: bool) -> dict[str, float]:
    lessons = []
    closeness = []
    for name, domain in DOMAINS.items():
        normalizer = ernie_kit.build_normalizer(domain.model if with_vectors else None, names=domain.names)
        terms, answers, _ = zip(*labelled_terms(domain, normalizer), strict=True)
        evidence = Evidence(spelt_out(terms), normalizer.vocabulary, normalizer.encode)
        lessons.append(Lesson(evidence, answers, with_words=False))
        others = Evidence(strangers(name), normalizer.vocabulary, normalizer.encode)
        closeness += [(evidence.closeness(), 1), (others.closeness(), 0)]
    fitted = dict(fit_ranker(lessons, {}).weights)
    fitted["verbatim"] = max(fitted["verbatim"], LEAST_VERBATIM)
    suffix = "WITH_VECTORS" if with_vectors else "WITHOUT_VECTORS"
    show(suffix, fitted)

    measures = np.vstack([np.column_stack(list(values.values())) for values, _ in closeness])
    labels = np.concatenate([np.full(len(values["gram_cosine"]), label) for values, label in closeness])
    balance = {0: STRANGERS / (1 - labels.mean()), 1: (1 - STRANGERS) / labels.mean()}
    match = LogisticRegression(class_weight=balance).fit(measures, labels)
    show(
        f"MATCH_{suffix}",
        dict(zip(closeness[0][0], match.coef_[0], strict=True)) | {"bias": match.intercept_[0]},
    )
    said = match.predict(measures)
    refused = [1 - said[labels == label].mean() for label in (0, 1)]
    print(f"# No match for {refused[0]:.1%} of the strangers, and {refused[1]:.1%} of the terms")
    return fitted


def fit_memory() -> None:
    """Where training starts for the features of remembered terms: their mean over the domains."""
    fitted = []
    for domain in DOMAINS.values():
        normalizer = ernie_kit.build_normalizer(names=domain.names)
        fitted.append(
            train(labelled_terms(domain, normalizer)[:1000], normalizer.vocabulary)[0].ranker.weights
        )
    names = [name for name in fitted[0] if name not in weights.WITHOUT_VECTORS]
    show("MEMORY", {name: np.mean([values[name] for values in fitted]) for name in names})


if __name__ == "__main__":
    weights.WITHOUT_VECTORS = fit_defaults(with_vectors=False)
    weights.MEMORY = {}
    fit_memory()
    fit_defaults(with_vectors=True)
