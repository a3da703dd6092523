"""On slices that a CPU can run: word-aligned attention, and words against characters in generation.

    ERNIE_KIT_DATA=… python benchmarks/chinese.py --out FOLDER [attention] [generation]

All start from the first layers of bert-base-chinese. studies/chinese.yaml is the full comparison, for a GPU.
"""

import argparse
import json
from pathlib import Path

import transformers
from tasks import DATA, trivial
from timing import table

import ernie_kit
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS

BASE = "google-bert/bert-base-chinese"
UNER = "uner_gsdsimp/zh_gsdsimp-ud-{}.iob2.gz"
SLICES = {
    "classify": (("chnsenticorp/train.tsv.gz", 2000), ("chnsenticorp/test.tsv.gz", 1190)),
    "tag": ((UNER.format("train"), 3997), (UNER.format("test"), 500)),
    "span": (("cmrc2018/cmrc2018_dev.json.gz", 1000), ("cmrc2018/cmrc2018_trial.json.gz", 300)),
    "generate": (("csl/dev.tsv.gz", 1000), ("csl/test.tsv.gz", 200)),
}


def slices(task: str, out: Path) -> list[Path]:
    """The first rows of the training and the test file. Of CMRC, those with the shortest passages."""
    files = []
    for name, count in SLICES[task]:
        examples = TASKS[task](TaskConfig(name=task, max_length=0)).read(DATA / "zh" / name)
        examples = sorted(examples, key=lambda example: len(example.text) * (task == "span"))[:count]
        rows = [
            {"text": e.text, "question": e.pair, "answers": [text for text, _ in e.gold]}
            if task == "span"
            else {"text": e.text, "label": e.gold}
            for e in examples
        ]
        files.append(out / f"{task}-{len(files)}.jsonl")
        files[-1].write_text("".join(json.dumps(row) + "\n" for row in rows))
    return files


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=["attention", "generation"])
    parser.add_argument("--out", type=Path, required=True, help="finished runs in it are reused")
    parser.add_argument("--layers", type=int, default=3)
    options = parser.parse_args()
    out = options.out
    base = options.out / "base"
    if not base.exists():
        transformers.BertForPreTraining.from_pretrained(
            BASE, num_hidden_layers=options.layers
        ).save_pretrained(base)
        transformers.AutoTokenizer.from_pretrained(BASE).save_pretrained(base)

    def scores(task: str, model: Path, name: str, **settings: object) -> dict[str, float]:
        train, test = slices(task, out)
        run = ernie_kit.finetune(task, model, train, out / f"{task}-{name}", dev=test, **settings)
        return run.scores

    # Each is scored once, after its last step, so the test rows choose nothing.
    once = {"runtime": {"validate_every": 10**9}}
    if "attention" in options.parts:
        rows = []
        for task, metric in (("classify", "accuracy"), ("tag", "f1"), ("span", "f1")):
            settings = once | {"epochs": 1, "lr": 1e-4, "batch_size": 8 if task == "span" else 16}
            kinds = {
                "plain": {},
                "aligned": {"segmenters": ["jieba", "thulac", "snownlp"]},
                "random": {"segmenters": ["random"]},
            }
            found = [scores(task, base, name, **settings, **kind)[metric] for name, kind in kinds.items()]
            rows.append(
                [SLICES[task][0][0].split("/")[0], metric, *(f"{100 * score:.1f}" for score in found)]
            )
        table(["Data", "Metric", "Plain", "Word-aligned attention", "Random words"], rows)
    if "generation" in options.parts:
        if not (out / "words").exists():
            ernie_kit.add_words(base, out / "words")
        settings = once | {"epochs": 3, "lr": 2e-4, "batch_size": 8, "max_length": 192}
        found = {
            name: scores("generate", model, name, **settings)
            for name, model in (("characters", base), ("words", out / "words"))
        }
        task = TASKS["generate"](TaskConfig(name="generate", max_length=0))
        examples = task.read(slices("generate", out)[1])
        name, guesses = trivial("generate", [], examples)
        found[name] = task.score(examples, guesses)
        metrics = ["rouge_l", "rouge_1", "rouge_2", "bleu"]
        table(
            ["", *metrics],
            ([name, *(f"{100 * figures[m]:.1f}" for m in metrics)] for name, figures in found.items()),
        )


if __name__ == "__main__":
    main()
