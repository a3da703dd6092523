"""Time every feature through the command and through Python, on a small and a large input, beside its peer.

    ERNIE_KIT_DATA=… python benchmarks/features.py [FEATURE…] [--sizes small large] [--all]

Each measurement has a process of its own, on one core unless it runs a model. The command's time includes its
imports; those of Python and of the peer do not. `--all` goes on to the benchmarks of the training loop, the
variants, word-aligned attention, TransE and linking.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

DATA = Path(os.environ["ERNIE_KIT_DATA"])
CHINESE = "google-bert/bert-base-chinese"
SMALL = "sentence-transformers/all-MiniLM-L6-v2"
WOBERT = DATA / "zh/vocab/wobert_chinese_base"
PLACES = DATA / "zh/thuocl/THUOCL_diming.txt.gz"
NAMES = DATA / "en/wikidata/names.tsv.gz"
TASKS = ["classify", "tag", "span", "typing", "relation", "generate"]
VARIANTS = ["bert", "ernie-1", "ernie-2", "ernie-thu", "wobert", "wonezha"]
TEXT_FEATURES = ["start-up", "tokenize", "tokenize words", "prepare", "mask", "link"]
FEATURES = [*TEXT_FEATURES, "kg train", *VARIANTS, *TASKS, "predict", "decode"]


@dataclass
class Feature:
    command: list
    python: Callable[[], object] | None
    peer: Callable[[], object] | None = None


def make_inputs(folder: Path, large: bool) -> None:
    """Slices of the real files, none of which a default was chosen on."""
    import ernie_kit
    from ernie_kit.corpus.readers import read_documents
    from ernie_kit.finetuning.settings import TaskConfig
    from ernie_kit.finetuning.tasks.catalogue import TASKS

    def write(name: str, rows: list, count: int) -> None:
        (folder / name).write_text(
            "".join(json.dumps(row) + "\n" for row in rows[-count * (10 if large else 1) :])
        )

    def examples(task: str, path: str) -> list:
        return TASKS[task](TaskConfig(name=task, max_length=0)).read(DATA / path)

    for name, corpus, count in (("zh", "zh/zhwiki_2019", 99), ("en", "en/wiki_featured", 40)):
        write(
            name,
            [
                {"text": document.text}
                for file in sorted((DATA / corpus).iterdir())
                for document in read_documents(file)
            ],
            count,
        )
    write(
        "classify",
        [{"text": e.text, "label": e.gold} for e in examples("classify", "en/sst2/train.tsv.gz")],
        200,
    )
    write(
        "tag",
        [{"text": e.text, "spans": e.gold} for e in examples("tag", "en/wnut17/wnut17train.conll.gz")],
        60,
    )
    questions = examples("span", "en/squad/dev-v1.1.json.gz")
    write("span", [{"context": e.text, "question": e.pair, "answer": e.gold[0][0]} for e in questions], 16)
    write("typing", json.loads(gzip.decompress((DATA / "en/open_entity/train.json.gz").read_bytes())), 60)
    write(
        "relation",
        [
            json.loads(line)
            for line in gzip.decompress((DATA / "en/wiki80/dev.txt.gz").read_bytes()).splitlines()[::7]
        ],
        60,
    )
    write("generate", [{"source": e.text, "target": e.pair} for e in questions[::20]], 16)
    write("passages", [{"text": text} for text in dict.fromkeys(e.text for e in questions)], 100)
    for task in ("classify", "generate"):
        ernie_kit.finetune(task, SMALL, folder / task, folder / f"{task}-run", epochs=1, lr=0, dev_every=50)


def define(name: str, folder: Path, large: bool) -> Feature:
    import peers

    import ernie_kit
    from ernie_kit.config import RuntimeConfig
    from ernie_kit.engine.hardware import Hardware
    from kg.names import read_names

    zh = folder / "zh"
    en = folder / "en"
    out = Path(tempfile.mkdtemp(dir=folder))

    def names(file: Path) -> list[str]:
        return [name for aliases in read_names(file).values() for name in aliases]

    def encode(base: str | Path) -> object:
        return ernie_kit.Tokenizer.from_pretrained(base).encode(*peers.lines(zh))

    if name in VARIANTS:
        options = {"base": CHINESE, "scratch": "tiny", "steps": 70 if large else 7} | {"names": PLACES}
        flags = [part for key, value in options.items() for part in (f"--{key}", value)]
        return Feature(
            ["pretrain", name, "--corpus", zh, "--out", out, *flags],
            partial(ernie_kit.pretrain, name, zh, out, **options),
        )
    if name in TASKS:
        file = folder / name
        command = ["finetune", name, "--model", SMALL, "--epochs", 1, "--batch-size", 32, "--out", out]
        python = partial(ernie_kit.finetune, name, SMALL, file, out, dev=file, epochs=1, batch_size=32)
        peer = (
            partial(
                peers.classify,
                file,
                file,
                SMALL,
                bf16=Hardware.choose(RuntimeConfig()).bf16,
                sampling="group_by_length",
            )
            if name == "classify"
            else None
        )
        return Feature([*command, "--train", file, "--dev", file], python, peer)
    classifier = folder / "classify-run/model"
    generator = folder / "generate-run/model"
    longest = json.loads((generator / "config.json").read_text())["task"]["longest_output"]
    graph = DATA / ("en/fb15k237" if large else "zh/dbp15k/triples.tsv.gz")
    vocabulary = gzip.decompress((WOBERT / "vocab.txt.gz").read_bytes()).decode().split("\n")
    return {
        "start-up": Feature(["--help"], None),
        "tokenize": Feature(
            ["tokenize", zh, "--base", CHINESE, "--json"],
            partial(encode, CHINESE),
            partial(peers.tokenize, zh, CHINESE),
        ),
        "tokenize words": Feature(
            ["tokenize", zh, "--base", WOBERT, "--json"],
            partial(encode, WOBERT),
            partial(peers.tokenize_words, zh, vocabulary),
        ),
        "prepare": Feature(
            ["prepare", "--corpus", zh, "--base", CHINESE, "--names", PLACES, "--workers", 1, "--out", out],
            partial(ernie_kit.prepare, zh, out, base=CHINESE, names=PLACES, workers=1),
            lambda: peers.prepare(zh, CHINESE, names(PLACES)),
        ),
        "mask": Feature(
            ["mask", en, "--base", SMALL, "--strategy", "word", "--json"],
            lambda: list(ernie_kit.mask(en, base=SMALL, strategy="word")),
            partial(peers.mask, en, SMALL),
        ),
        "link": Feature(
            ["link", en, "--names", NAMES, "--json"],
            lambda: list(ernie_kit.link(en, names=NAMES)),
            lambda: peers.find_names(en, names(NAMES), "en"),
        ),
        "kg train": Feature(
            ["kg", "train", "--graph", graph, "--epochs", 1, "--out", out],
            partial(ernie_kit.train_graph, graph, out, epochs=1),
        ),
        "predict": Feature(
            ["predict", folder / "passages", "--model", classifier, "--json"],
            lambda: list(ernie_kit.predict(classifier, folder / "passages")),
            partial(peers.predict, folder / "passages", classifier),
        ),
        "decode": Feature(
            ["predict", folder / "generate", "--model", generator, "--json"],
            lambda: list(ernie_kit.predict(generator, folder / "generate")),
            partial(peers.generate, folder / "generate", generator, longest),
        ),
    }[name]


def measure(name: str, folder: Path, large: bool, side: str) -> None:
    """In a child process: print the command, or the seconds of a call."""
    import transformers

    import ernie_kit

    feature = define(name, folder, large)
    if side == "command":
        return print(json.dumps(list(map(str, feature.command))))
    if not (call := getattr(feature, side)):
        return print("null")
    for module, names in (
        (transformers, ("AutoTokenizer", "BertModel", "Trainer", "pipeline")),
        (ernie_kit, ("pretrain", "finetune")),
    ):
        for lazy in names:
            getattr(module, lazy)
    started = time.perf_counter()
    call()
    return print(time.perf_counter() - started)


def run(arguments: list, one_core: bool) -> tuple[str, float, float]:
    """What a new process prints last, its seconds, and its peak memory in GB."""
    limits = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"} if one_core else {}
    with tempfile.TemporaryFile() as printed:
        started = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=printed,
            stderr=subprocess.PIPE,
            env=os.environ | limits,
        )
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(errors.decode())
        printed.seek(0)
        return (
            b"".join(printed.readlines()[-1:]).decode(),
            time.perf_counter() - started,
            usage.ru_maxrss / 2**20,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("features", nargs="*", default=FEATURES, metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--sizes", nargs="+", default=["small", "large"])
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        folder, size, side = options.child
        return (
            make_inputs(Path(folder), size == "large")
            if side == "inputs"
            else measure(options.features[0], Path(folder), size == "large", side)
        )

    print(
        "| Feature | Input | Command, s (GB) | Python, s (GB) | Peer, s (GB) | Lead |\n" + "| --- " * 6 + "|"
    )
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            run([__file__, "--child", folder, size, "inputs"], one_core=False)
            for name in options.features:
                one_core = name in TEXT_FEATURES
                cells = []
                times = []
                for side in ("command", "python", "peer"):
                    printed, _, peak = run([__file__, name, "--child", folder, size, side], one_core)
                    seconds = json.loads(printed)
                    if side == "command":
                        _, seconds, peak = run(["-m", "ernie_kit", *seconds], one_core)
                    cells.append(f"{seconds:.2f} ({peak:.1f})" if seconds else "")
                    times.append(seconds)
                lead = f"{times[2] / times[1]:.1f}x" if times[2] else ""
                print(f"| {name} | {size} | {' | '.join(cells)} | {lead} |", flush=True)
    for script in (
        ("training", "variants", "word_attention", "words", "transe", "linking") if options.all else ()
    ):
        subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py")], check=True)
    return None


if __name__ == "__main__":
    main()
