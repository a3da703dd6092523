"""Fit the weights of the built-in linker, and write them to kg/linking/weights.json.

    ERNIE_KIT_DATA=… python benchmarks/fit_linker.py [--leave-out]

The weights maximise the likelihood of the gold links in the fitting parts of `linking_data.py`. Each domain
is seen in several settings, so that the same weights work with and without a graph and a corpus.

`--leave-out` also scores each domain's reporting part with weights that were fitted without that domain.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from linking_data import domains
from linking_examples import UNUSED, Examples, Fitted, Setting, settings
from scipy.optimize import minimize

from kg.linking.weights import FITTED_WEIGHTS, Floats

ROUNDS = 3
"""Some evidence comes from the linker's own first links. So finding candidates and fitting take turns."""
PENALTY = 0.5
"""The L2 penalty on the part of a weight that all lists share, and on the part for one kind of list."""

_FOR = """abbreviation confirmed seen neighbours degree share link_rate several_words
word_length chinese_length long_variant usual_modifier usual_shortening short_list
known_in_graph many_names"""
_AGAINST = """alias unqualified reworded shortened adjective hyperlink frequent_variant short date
one_character everyday_chinese general_class frequent frequent_in_lower_case usually_lower usually_nested
lost_capitals other_case respelled nested nested_by_particle starts_sentence starts_names
variant_starts_names after_modifier before_head chinese_after_modifier chinese_before_head with_modifier
respelled_with_capital lower_case_unchecked word_unchecked lower_case_in_names"""
BOUNDS = dict.fromkeys(_FOR.split(), (0, None)) | dict.fromkeys(_AGAINST.split(), (None, 0))
"""Most evidence has a known direction. A weight with the other sign would fit an accident of one data set."""
BOUNDS |= {"shadowed": (None, -2), "surname": (0.5, None)}
"""The data has too few examples of these."""
BOUNDS |= {"hyperlink_share": (1, None)}
"""This evidence is the logarithm of a chance, so Bayes' rule gives it a weight of 1."""


def fit(parts: Sequence[Examples], start: Fitted) -> Fitted:
    """Minimise the cross-entropy of all the examples, starting from the weights `start`."""
    keys = sorted({key for part in parts for key in part.keys})
    rows = [[keys.index(key) for key in part.keys] for part in parts]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, 2)
        # The cheapest way to write two weights as a shared part and two separate parts has this penalty.
        pull = weights - weights.sum(axis=1, keepdims=True) / 3
        total = PENALTY * (weights * pull).sum()
        gradient = 2 * PENALTY * pull
        for part, used in zip(parts, rows, strict=True):
            blend = np.array([1 - part.terminology, part.terminology])
            part_loss, slopes = part.cross_entropy(weights[used] @ blend)
            total += part_loss
            gradient[used] += np.outer(slopes, blend)
        return total, gradient.ravel()

    first = np.array([start.get(key, (0, 0)) for key in keys], dtype=float).ravel()
    bounds = [BOUNDS.get(key, (None, None)) for key in keys for _ in range(2)]
    for key in ("lower_case", "lower_case_unchecked"):
        bounds[2 * keys.index(key) + 1] = (0, 0)  # Many terminologies are all in lower case.
    options = {"ftol": 1e-6, "maxcor": 50}
    best = minimize(loss, first, jac=True, bounds=bounds, method="L-BFGS-B", options=options).x
    return dict(zip(keys, (best.reshape(-1, 2).round(2) + 0.0).tolist(), strict=True))


def fit_in_rounds(chosen: Sequence[Setting]) -> tuple[Fitted, list[Examples]]:
    """The weights, and the examples of the last round."""
    fitted: Fitted = {}
    for _ in range(ROUNDS):
        parts = [setting.examples(fitted) for setting in chosen]
        fitted = fit(parts, fitted)
    return fitted, parts


def write(fitted: Fitted) -> None:
    lines = (f'  "{key}": {json.dumps(pair)}' for key, pair in fitted.items() if not key.startswith(UNUSED))
    FITTED_WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def leave_out(chosen: Sequence[Setting], parts: Sequence[Examples], fitted: Fitted) -> None:
    """Domains that share their names are left out together."""
    print("| Domain | Setting | F1 | F1 when left out |\n| --- | --- | --- | --- |")
    for group in dict.fromkeys(setting.domain.group for setting in chosen):
        others = [part for setting, part in zip(chosen, parts, strict=True) if setting.domain.group != group]
        without = fit(others, {})
        for setting in chosen:
            if setting.domain.group == group and not setting.of_hyperlinks:
                scores = [
                    f"{setting.f1(weights, setting.domain.reporting):.3f}" for weights in (fitted, without)
                ]
                print(f"| {setting.domain.name} | {setting.name} | {' | '.join(scores)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--leave-out", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        chosen = [setting for domain in domains(Path(scratch)) for setting in settings(domain)]
    fitted, parts = fit_in_rounds(chosen)
    write(fitted)
    if options.leave_out:
        leave_out(chosen, parts, fitted)


if __name__ == "__main__":
    main()
