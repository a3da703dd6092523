"""Preparation, and the start of training, on the English corpus and on ten times as much.

ERNIE_KIT_DATA=… python benchmarks/scale.py
"""

import tempfile
from pathlib import Path

from features import DATA, NAMES, run

BASE = ["--base", "google-bert/bert-base-uncased"]


def main() -> None:
    print("| Copies | Preparing, s | Peak GB | To the end of one step, s | Peak GB |\n" + "| --- " * 5 + "|")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "corpus").mkdir()
            for copy in range(copies):
                for file in (DATA / "en/wiki_featured").iterdir():
                    (folder / f"corpus/{copy}-{file.name}").write_bytes(file.read_bytes())
            prepare = [
                "prepare",
                "--corpus",
                folder / "corpus",
                "--names",
                NAMES,
                "--workers",
                1,
                "--out",
                folder / "data",
            ]
            train = [
                "pretrain",
                "ernie-2",
                "--corpus",
                folder / "data",
                "--scratch",
                "tiny",
                "--steps",
                1,
                "--out",
                folder / "run",
            ]
            figures = [
                value
                for command in (prepare, train)
                for value in run(["-m", "ernie_kit", *command, *BASE], True)[1:]
            ]
            print(f"| {copies} | {' | '.join(f'{value:.1f}' for value in figures)} |", flush=True)


if __name__ == "__main__":
    main()
