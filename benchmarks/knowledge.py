"""Does knowledge masking lower the held-out loss on whole entities? `ernie-1` against `bert`, at equal steps.

    ERNIE_KIT_DATA=… python benchmarks/knowledge.py zh --out FOLDER [--seeds 0 1 2]

Both start from the first layers of a real BERT, which is small enough for a CPU and already reads context.
"""

import argparse
import os
from pathlib import Path

import transformers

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
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()

    data = Path(os.environ["ERNIE_KIT_DATA"])
    out = options.out / options.language
    base, corpus, names = LANGUAGES[options.language]
    small = transformers.BertForPreTraining.from_pretrained(base, num_hidden_layers=options.layers)
    small.save_pretrained(out / "base")
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(out / "base")
    store = ernie_kit.prepare(data / corpus, out / "data", base=base, names=data / names)
    print(f"| Recipe | Seed | {' | '.join(LEVELS)} |\n" + "| --- " * (2 + len(LEVELS)) + "|")
    for seed in options.seeds:
        for variant in ("bert", "ernie-1"):
            run = ernie_kit.pretrain(
                variant,
                store.folder,
                out / f"{variant}-{seed}",
                base=out / "base",
                steps=options.steps,
                batch_tokens=2048,
                max_length=128,
                seed=seed,
                overrides={
                    "training.validation_tokens": 60_000,
                    "runtime.validate_every": options.steps,
                    "training.head_steps": 0,
                },
            )
            losses = " | ".join(f"{run.metrics[-1][f'validation/{level}']:.3f}" for level in LEVELS)
            print(f"| {variant} | {seed} | {losses} |", flush=True)


if __name__ == "__main__":
    main()
