"""Time and peak memory on a synthetic graph of the ERNIE paper's size, through the commands.

python benchmarks/large_graph.py FOLDER [--entities 5000000] [--triples 24000000]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from kg.table import write_tsv


def write_graph(folder: Path, entities: int, triples: int) -> None:
    """Every entity is a head; tails are skewed toward hubs. Each has a made-up name of two words."""
    rng = np.random.default_rng(0)
    with (folder / "triples.tsv").open("w") as file:
        for first in range(0, triples, 1_000_000):
            heads = np.arange(first, min(first + 1_000_000, triples)) % entities
            tails = (rng.random(len(heads)) ** 4 * entities).astype(int)
            rows = zip(
                heads.tolist(), rng.integers(600, size=len(heads)).tolist(), tails.tolist(), strict=True
            )
            file.writelines(f"Q{head}\tP{relation}\tQ{tail}\n" for head, relation, tail in rows)
    syllables = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choice(syllables, rng.integers(3, 5))).capitalize() for _ in range(300_000)]
    names = [f"{words[a]} {words[b]}" for a, b in rng.integers(len(words), size=(entities, 2)).tolist()]
    write_tsv(folder / "names.tsv", ((f"Q{entity}", name) for entity, name in enumerate(names)))
    (folder / "text.txt").write_text(f"They say that {names[0]} met {names[1]}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--entities", type=int, default=5_000_000)
    parser.add_argument("--triples", type=int, default=24_000_000)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    if not (options.folder / "text.txt").exists():
        write_graph(options.folder, options.entities, options.triples)
    print("| Command | Seconds | Peak GB |\n| --- | --- | --- |")
    for command in ("kg stats", "link text.txt --names names.tsv", "kg train --epochs 1 --out vectors"):
        started = time.perf_counter()
        arguments = [sys.executable, "-m", "ernie_kit", *command.split(), "--graph", "triples.tsv", "--json"]
        process = subprocess.Popen(arguments, cwd=options.folder, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        print(
            f"| {command} | {time.perf_counter() - started:.0f} | {usage.ru_maxrss * 1024 / 1e9:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
