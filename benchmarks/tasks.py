"""Each task from a real checkpoint beside a trivial baseline, and `classify` beside the Trainer.

    ERNIE_KIT_DATA=… python benchmarks/tasks.py --out FOLDER [TASK…]

Finished runs in the folder are reused. `trainer` is the comparison with `transformers`.
"""

import argparse
import gzip
import json
import os
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np
from timing import table

import ernie_kit
from ernie_kit.config import RuntimeConfig
from ernie_kit.engine.hardware import Hardware
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS

DATA = Path(os.environ["ERNIE_KIT_DATA"])
FILES = {
    "classify": ("en/sst2/train.tsv.gz", None, "en/sst2/dev.tsv"),
    "tag": (
        "en/wnut17/wnut17train.conll.gz",
        "en/wnut17/emerging.dev.conll",
        "en/wnut17/emerging.test.annotated",
    ),
    "span": ("en/squad/dev-v1.1.json.gz", None, None),
    "typing": ("en/open_entity/train.json.gz", "en/open_entity/dev.json.gz", "en/open_entity/test.json.gz"),
    "relation": ("en/wiki80/train_0.1.txt.gz", None, "en/wiki80/dev.txt.gz"),
    "generate": ("zh/csl/dev.tsv.gz", None, "zh/csl/test.tsv.gz"),
}


def files_of(task: str, out: Path, sst2_rows: int = 8000) -> list[Path | None]:
    """SST-2 is cut to its first rows. SQuAD's first 40 articles train for an epoch, and its last 8 test."""
    train, dev, test = (name and DATA / name for name in FILES[task])
    if task == "classify":
        for name, path in (("train", train), ("test", test)):
            examples = TASKS[task](TaskConfig(name=task, max_length=0)).read(path)[:sst2_rows]
            (out / f"sst2-{name}.jsonl").write_text(
                "".join(json.dumps({"text": e.text, "label": e.gold}) + "\n" for e in examples)
            )
        train = out / "sst2-train.jsonl"
        test = out / "sst2-test.jsonl"
    elif task == "span":
        articles = json.loads(gzip.decompress(train.read_bytes()))["data"]
        train = out / "squad-train.json"
        test = out / "squad-test.json"
        train.write_text(json.dumps({"data": articles[:40]}))
        test.write_text(json.dumps({"data": articles[40:]}))
    return [train, dev, test]


def trivial(task: str, train: list, test: list) -> tuple[str, list[dict]]:
    if task == "span":
        return "the first three words", [{"answer": " ".join(example.text.split()[:3])} for example in test]
    if task == "generate":
        return "the first sentence", [
            {"text": re.split(r"[。；;]|\.(?!\d)", example.text)[0]} for example in test
        ]
    if task == "tag":
        known = {example.text[start:end]: label for example in train for start, end, label in example.gold}
        pattern = re.compile(
            rf"(?<!\S)({'|'.join(map(re.escape, sorted(known, key=len, reverse=True)))})(?!\S)"
        )
        return "a gazetteer", [
            {
                "spans": [
                    {"start": m.start(), "end": m.end(), "label": known[m[0]]}
                    for m in pattern.finditer(e.text)
                ]
            }
            for e in test
        ]
    labels = Counter(label for e in train for label in (e.gold if task == "typing" else [e.gold]))
    [(commonest, _)] = labels.most_common(1)
    return "the majority label", [{"label": commonest, "labels": [commonest]}] * len(test)


def against_the_trainer(model: str, out: Path) -> None:
    import peers

    (train, _, test) = files_of("classify", out, 4000)
    bf16 = Hardware.choose(RuntimeConfig()).bf16
    rows = []

    def ours(seed: int) -> float:
        settings = {"dev": test, "epochs": 1, "batch_size": 32, "lr": 8.5e-5, "head_boost": 1, "seed": seed}
        return ernie_kit.finetune(
            "classify", model, train, out / f"trainer-{time.time_ns()}", **settings
        ).scores["accuracy"]

    sides = {
        "ernie-kit": ours,
        "Trainer": lambda seed: peers.classify(train, test, model, seed, bf16=bf16),
        "Trainer, rows grouped by length": lambda seed: peers.classify(
            train, test, model, seed, bf16=bf16, sampling="group_by_length"
        ),
    }
    for name, side in sides.items():
        started = time.perf_counter()
        scores = [100 * side(seed) for seed in range(3)]
        rows.append(
            [
                name,
                f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}",
                (time.perf_counter() - started) / 3,
            ]
        )
    table(["", "Accuracy, three seeds", "Seconds a run"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", default=list(FILES))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--english", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--chinese", default="google-bert/bert-base-chinese")
    options = parser.parse_args()
    rows = []
    options.out.mkdir(parents=True, exist_ok=True)
    for task in options.tasks:
        if task == "trainer":
            against_the_trainer(options.english, options.out)
            continue
        train, dev, test = files_of(task, options.out)
        start = options.chinese if task == "generate" else options.english
        model = ernie_kit.load(
            ernie_kit.finetune(
                task, start, train, options.out / task, dev=dev, epochs=1 if task == "span" else None
            ).model
        )
        seen = model.task.read(train)
        examples = model.task.read(test)
        name, guesses = trivial(task, seen, examples)
        scores = [
            model.task.score(examples, predictions)[model.task.metric]
            for predictions in (list(model.predict_examples(examples)), guesses)
        ]
        rows.append(
            [
                task,
                FILES[task][0].split("/")[1],
                model.task.metric,
                f"{100 * scores[0]:.1f}",
                f"{100 * scores[1]:.1f}, {name}",
            ]
        )
    table(["Task", "Data", "Metric", "Fine-tuned", "Trivial baseline"], rows)


if __name__ == "__main__":
    main()
