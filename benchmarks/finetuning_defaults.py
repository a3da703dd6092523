"""`finetune` with its defaults, beside a grid of batch sizes, rates and epochs.

    ERNIE_KIT_DATA=… python benchmarks/finetuning_defaults.py --out FOLDER [--only grid|defaults] [SET…]

Each run is scored on two files. `tuning` is a part of the task's training file that no run trains on, and the
rule for the defaults was chosen on it. `dev` is the task's dev file, and gives the figures in the docs.
Finished runs in the folder are reused.
"""

import argparse
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys
from itertools import pairwise, product
from pathlib import Path
from statistics import mean

from timing import table

import ernie_kit

DATA = Path(os.environ["ERNIE_KIT_DATA"])
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RATES = (5e-5, 1.5e-4)

# Each set's batch sizes, epochs and seeds. Scores from few rows are noisy, so those sets have more seeds.
GRIDS = {
    "sst2-25": ((4, 16), (10, 40), 2),
    "sst2-250": ((4, 16), (4, 12), 2),
    "sst2-2500": ((16, 32), (3, 6), 1),
    "sentences-25": ((2, 8), (10, 40), 2),
    "sentences-250": ((4, 16), (5, 15), 1),
    "sentences-2500": ((8, 32), (3, 6), 1),
    "abstracts-25": ((1, 4), (10, 25), 1),
}


def sst2(name: str) -> list[dict]:
    with (gzip.open if name.endswith(".gz") else open)(DATA / "en/sst2" / name, "rt") as file:
        cells = [line.rstrip("\n").split("\t") for line in file][1:]
    return [{"text": text.strip(), "label": label} for text, label in cells]


def abstracts(name: str) -> list[dict]:
    with gzip.open(DATA / "en/bc5cdr" / name, "rt") as file:
        records = list(map(json.loads, file))
    return [
        {"text": record["text"], "spans": [[m["start"], m["end"], "Disease"] for m in record["mentions"]]}
        for record in records
    ]


def sentences(documents: list[dict]) -> list[dict]:
    rows = []
    for document in documents:
        text = document["text"]
        cuts = [0, *(match.end() for match in re.finditer(r"[a-z0-9)]{2}\. (?=[A-Z])", text)), len(text)]
        for first, last in pairwise(cuts):
            spans = [
                [a - first, b - first, label] for a, b, label in document["spans"] if first <= a < b <= last
            ]
            rows.append({"text": text[first:last].rstrip(), "spans": spans})
    return rows


def splits(source: str) -> dict[str, list[dict]]:
    """The rows to draw training rows from, and the two sets of rows to score."""
    if source == "sst2":
        train = sst2("train.tsv.gz")
        whole_sentences = [row for row in train[60_000:] if len(row["text"].split()) > 12]
        return {"train": train[:60_000], "tuning": whole_sentences[:1000], "dev": sst2("dev.tsv")}
    train = abstracts("train.jsonl.gz")
    parts = {"train": train[:400], "tuning": train[400:], "dev": abstracts("dev.jsonl.gz")[:200]}
    return {name: sentences(rows) for name, rows in parts.items()} if source == "sentences" else parts


def write_rows(path: Path, rows: list[dict]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(name: str, seed: int, settings: dict, out: Path) -> dict[str, float]:
    """The scores of one run. With no `settings`, it is the installed command with its defaults."""
    result = out / f"{name}-{'-'.join(map(str, settings.values())) or 'defaults'}-seed{seed}.json"
    if result.exists():
        return json.loads(result.read_text())
    source, size = name.split("-")
    task, metric = ("classify", "accuracy") if source == "sst2" else ("tag", "f1")
    parts = splits(source)
    parts["train"] = random.Random(seed).sample(parts["train"], int(size))
    scratch = result.with_suffix(".work")
    scratch.mkdir(exist_ok=True)
    files = {part: write_rows(scratch / f"{part}.jsonl", rows) for part, rows in parts.items()}
    if settings:
        ernie_kit.finetune(task, MODEL, files["train"], scratch / "run", seed=seed, **settings)
    else:
        command = [Path(sys.executable).with_name("ernie-kit"), "finetune", task, "--model", MODEL]
        command += ["--train", files["train"], "--out", scratch / "run", "--seed", str(seed)]
        subprocess.run(command, check=True, capture_output=True)
    scores = {part: ernie_kit.evaluate(scratch / "run", files[part])[metric] for part in ("tuning", "dev")}
    result.write_text(json.dumps(scores))
    shutil.rmtree(scratch)
    return scores


def mean_scores(name: str, settings: dict, out: Path) -> dict[str, float]:
    runs = [run(name, seed, settings, out) for seed in range(GRIDS[name][2])]
    scores = {part: 100 * mean(scores[part] for scores in runs) for part in ("tuning", "dev")}
    print(name, settings or "defaults", f"tuning {scores['tuning']:.1f}", file=sys.stderr, flush=True)
    return scores


def best_of_grid(name: str, out: Path) -> list[str]:
    """The best score on dev. To pick on dev favours the grid over the defaults."""
    sizes, epochs, _ = GRIDS[name]
    grid = [{"batch_size": b, "lr": r, "epochs": e} for e, b, r in product(epochs, sizes, RATES)]
    scores = [mean_scores(name, settings, out)["dev"] for settings in grid]
    best = grid[scores.index(max(scores))]
    return [f"{max(scores):.1f}", ", ".join(f"{value:g}" for value in best.values())]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sets", nargs="*", default=list(GRIDS))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", choices=["grid", "defaults"])
    arguments = parser.parse_args()
    arguments.out.mkdir(exist_ok=True)
    rows = []
    for name in arguments.sets:
        grid = ["", ""] if arguments.only == "defaults" else best_of_grid(name, arguments.out)
        defaults = "" if arguments.only == "grid" else f"{mean_scores(name, {}, arguments.out)['dev']:.1f}"
        rows.append([name, defaults, *grid])
    table(["Set", "Defaults", "Best of the grid", "Its batch size, rate and epochs"], rows)


if __name__ == "__main__":
    main()
