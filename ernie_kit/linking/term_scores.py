"""How often a normalizer gives a file's answers."""

from collections import defaultdict
from collections.abc import Sequence

from ernie_kit.linking.term_files import Answer, TermFile
from kg.terms.normalizer import Normalizer

TOP = 10


def score_answers(normalizer: Normalizer, file: TermFile) -> dict[str, float]:
    """The accuracy on each kind of term that the file has, with the number of those terms.

    `accuracy` and `accuracy_at_10` are for the terms with one answer. docs/normalizing.md gives the rules.
    """
    labelled = [(term, gold.answers) for term, gold, _ in file.terms() if gold.answers is not None]
    results = normalizer.normalize([term for term, _ in labelled], TOP)
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for (_, answers), result in zip(labelled, results, strict=True):
        if len(answers) == 1:
            is_right = [candidate.entity in answers[0] for candidate in result.candidates]
            outcomes["accuracy"].append(any(is_right[:1]))
            outcomes["accuracy_at_10"].append(any(is_right))
        else:
            outcomes["compound_accuracy" if answers else "no_match_accuracy"].append(
                _are_all(result.answers, answers)
            )
    scores: dict[str, float] = {}
    for name in ("accuracy", "accuracy_at_10"):
        scores[name] = sum(outcomes[name]) / max(len(outcomes[name]), 1)
    scores["terms"] = len(outcomes["accuracy"])
    for kind in ("compound", "no_match"):
        if flags := outcomes[f"{kind}_accuracy"]:
            scores |= {f"{kind}_accuracy": sum(flags) / len(flags), f"{kind}_terms": len(flags)}
    return scores


def _are_all(given: Sequence[str], answers: Sequence[Answer]) -> bool:
    return len(given) == len(answers) and all(not set(answer).isdisjoint(given) for answer in answers)
