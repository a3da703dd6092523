"""Does knowledge masking lower the held-out loss on whole entities? `ernie-1` against `bert`, at equal steps.

ERNIE_KIT_DATA=… python benchmarks/knowledge.py zh --out FOLDER [--seeds 0 1 2]
"""

import argparse
import os
from pathlib import Path

import ernie_kit

LANGUAGES = {
    "zh": ("google-bert/bert-base-chinese", "zh/zhwiki_2019", "zh/thuocl/THUOCL_diming.txt.gz"),
    "en": ("google-bert/bert-base-uncased", "en/wiki_featured", "en/wikidata/names.tsv.gz"),
}
LEVELS = ("basic", "word", "phrase", "entity")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=LANGUAGES)
    parser.add_argument("--out", type=Path, required=True, help="finished runs in it are reused")
    parser.add_argument("--size", default="tiny")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()

    data, out = Path(os.environ["ERNIE_KIT_DATA"]), options.out / options.language
    base, corpus, names = LANGUAGES[options.language]
    store = ernie_kit.prepare(data / corpus, out / "data", base=base, names=data / names)
    print(f"| Recipe | Seed | {' | '.join(LEVELS)} |\n" + "| --- " * (2 + len(LEVELS)) + "|")
    for seed in options.seeds:
        for variant in ("bert", "ernie-1"):
            run = ernie_kit.pretrain(
                variant,
                store.folder,
                out / f"{variant}-{seed}",
                base=base,
                scratch=options.size,
                steps=options.steps,
                batch_tokens=2048,
                max_length=64,
                seed=seed,
                overrides={"training.validation_tokens": 10**6, "runtime.validate_every": options.steps},
            )
            losses = " | ".join(f"{run.metrics[-1][f'validation/{level}']:.3f}" for level in LEVELS)
            print(f"| {variant} | {seed} | {losses} |", flush=True)


if __name__ == "__main__":
    main()
