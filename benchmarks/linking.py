"""The linker's accuracy and speed in several domains, in English and Chinese.

    ERNIE_KIT_DATA=… python benchmarks/linking.py [--only DOMAIN...]

The accuracy comes from `ernie-kit link --gold`, on texts that `fit_linker.py` does not fit on.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from linking_data import Domain, domains

from ernie_kit.config import parse_corpus_config
from ernie_kit.corpus.source import Source
from kg.linking.linker import EvidenceLinker

TIMED_CHARACTERS = 2_000_000


def scores(gold: Path, files: dict[str, Path]) -> dict[str, Any]:
    options = [f"--{key}={path}" for key, path in files.items()]
    command = [sys.executable, "-m", "ernie_kit", "link", str(gold), "--gold", "--json", *options]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def speed(domain: Domain) -> float:
    """Megabytes a second on the start of the domain's corpus. It is the best of three passes."""
    source = Source(parse_corpus_config(domain.corpus, dict(domain.files)))
    pages = source.sample(TIMED_CHARACTERS)
    texts = [page.text for page in pages]
    linker = EvidenceLinker.build(source.knowledge, pages)
    seconds = []
    for _ in range(3):
        started = time.process_time()
        linker.link(texts)
        seconds.append(time.process_time() - started)
    return sum(len(text.encode()) for text in texts) / 1e6 / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="DOMAIN")
    options = parser.parse_args()
    print("| Domain | Precision | Recall | F1 | F1 without `--corpus` | Dictionary's F1 | MB/s |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        gold = Path(scratch, "gold.jsonl")
        for domain in domains(Path(scratch)):
            if options.only and domain.name not in options.only:
                continue
            gold.write_text("".join(json.dumps(record) + "\n" for record in domain.reporting))
            report = scores(gold, domain.files | {"corpus": domain.corpus})
            figures = [report[key] for key in ("precision", "recall", "f1")]
            figures += [scores(gold, domain.files)["f1"], report["dictionary"]["f1"]]
            cells = " | ".join(f"{figure:.3f}" for figure in figures)
            print(f"| {domain.name} | {cells} | {speed(domain):.1f} |", flush=True)


if __name__ == "__main__":
    main()
