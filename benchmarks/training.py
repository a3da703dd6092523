"""Time the whole training loop beside the `transformers` Trainer, in one run.

    ERNIE_KIT_DATA=… python benchmarks/training.py [--precision fp32] [--peers sdpa eager compiled]

Both sides train the same checkpoint by masked language modelling on the same text, with the same precision,
dropout, clipping and fused AdamW, and both build and mask their batches as they go. Only real tokens count.
Each measurement has a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers

import ernie_kit
from ernie_kit.config import RuntimeConfig
from ernie_kit.corpus.readers import read_documents
from ernie_kit.training.hardware import Hardware

BASE = "google-bert/bert-base-uncased"
ROW = 509
GROUP = 32
"""The peer pads paragraphs to the longest of this many."""


@dataclass(frozen=True)
class Job:
    texts: list[str]
    rows: int
    """In a step."""
    precision: str
    warmup: int
    steps: int


def workloads(data: Path, count: int) -> dict[str, list[str]]:
    """English Wikipedia, cut into full rows, and as its own paragraphs without the headings."""
    tokenizer = ernie_kit.Tokenizer.from_pretrained(BASE)
    full, paragraphs = [], []
    for file in sorted((data / "en/wiki_featured").iterdir())[:2]:
        for document in read_documents(file):
            starts = tokenizer.encode(document.text).offsets[::ROW, 0]
            full += [document.text[start:end] for start, end in pairwise(starts)]
            paragraphs += [line for line in document.text.split("\n") if len(line.split()) > 10]
    rng = np.random.default_rng(0)
    chosen = {"full rows": full, "paragraphs": paragraphs}
    return {
        name: [clip(tokenizer, texts[index]) for index in rng.integers(len(texts), size=count)]
        for name, texts in chosen.items()
    }


def clip(tokenizer: ernie_kit.Tokenizer, text: str) -> str:
    return text[: tokenizer.encode(text).offsets[:ROW][-1, 1]]


def time_ours(job: Job) -> dict[str, float]:
    names = Path(os.environ["ERNIE_KIT_DATA"], "en/wikidata/names.tsv.gz")
    tokens = len(ernie_kit.Tokenizer.from_pretrained(BASE).encode(*job.texts)) / len(job.texts) + 3
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.jsonl")
        corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in job.texts))
        settings = {
            "objectives.nsp": 0,
            "corpus.holdout": 0,
            "runtime.precision": job.precision,
            "runtime.log_every": job.warmup,
        }
        run = ernie_kit.pretrain(
            "ernie-1",
            corpus,
            Path(folder, "run"),
            base=BASE,
            names=names,
            steps=job.warmup + job.steps,
            batch_tokens=round(job.rows * tokens),
            overrides=settings,
        )
        # Each line covers `warmup` steps of about equal size, so the harmonic mean is tokens over time.
        timed = [record for record in run.metrics if record["step"] > job.warmup]
    return {
        "tokens/s": len(timed) / sum(1 / record["tokens_per_second"] for record in timed),
        "waiting": float(np.mean([record["data_wait"] for record in timed])),
    }


class Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *args: object, **kwargs: object) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.ends.append(time.perf_counter())


def time_peer(job: Job, mode: str) -> dict[str, float]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    rows = []
    for start in range(0, len(job.texts), GROUP):
        group = tokenizer(job.texts[start : start + GROUP], padding=True, return_special_tokens_mask=True)
        rows += [dict(zip(group, values, strict=True)) for values in zip(*group.values(), strict=True)]
    gpu = torch.cuda.is_available()
    at_once = job.rows if gpu else 8  # 32 padded rows at once can outgrow 24 GB on a CPU.
    model = transformers.AutoModelForMaskedLM.from_pretrained(
        BASE, attn_implementation="eager" if mode == "eager" else "sdpa"
    )
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=job.warmup + job.steps,
            per_device_train_batch_size=at_once,
            gradient_accumulation_steps=job.rows // at_once,
            train_sampling_strategy="sequential",
            optim="adamw_torch_fused",
            weight_decay=0.01,
            bf16=job.precision == "bf16",
            use_cpu=not gpu,
            torch_compile=mode == "compiled",
            dataloader_num_workers=8 if gpu else 0,
            remove_unused_columns=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        collator = transformers.DataCollatorForLanguageModeling(tokenizer)
        trainer = transformers.Trainer(model, arguments, collator, rows, callbacks=[clock])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    masks = [row["attention_mask"] for row in rows[job.warmup * job.rows :]]
    real = sum(map(sum, masks))
    return {
        "tokens/s": real / (clock.ends[-1] - clock.ends[job.warmup - 1]),
        "padding": 1 - real / sum(map(len, masks)),
    }


def measure(job: Job, side: str) -> dict[str, float]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    figures = time_ours(job) if side == "ernie-kit" else time_peer(job, side)
    return figures | {"GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    gpu = torch.cuda.is_available()
    native = "bf16" if Hardware.choose(RuntimeConfig()).bf16 else "fp32"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--precision", choices=["bf16", "fp32"], default=native)
    parser.add_argument(
        "--peers", nargs="*", choices=["sdpa", "eager", "compiled"], default=["sdpa", "eager"]
    )
    parser.add_argument("--warmup", type=int, default=10 if gpu else 2, help="steps that are not timed")
    parser.add_argument("--steps", type=int, default=50 if gpu else 4, help="a multiple of --warmup")
    options = parser.parse_args()

    step_rows = {"full rows": 128 if gpu else 8, "paragraphs": 384 if gpu else GROUP}
    total = options.warmup + options.steps
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, {options.precision}")
    print("| Text | Trainer | Tokens/s | ernie-kit's lead | Peak host GiB | |\n" + "| --- " * 6 + "|")
    for name, texts in workloads(Path(os.environ["ERNIE_KIT_DATA"]), max(step_rows.values()) * total).items():
        rows = step_rows[name]
        job = Job(texts[: rows * total], rows, options.precision, options.warmup, options.steps)
        results = {}
        for side in ["ernie-kit", *options.peers]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                figures = results[side] = process.submit(measure, job, side).result()
            speed = figures["tokens/s"]
            lead = results["ernie-kit"]["tokens/s"] / speed
            note = ", ".join(f"{figures[key]:.1%} {key}" for key in ("waiting", "padding") if key in figures)
            print(
                f"| {name} | {side} | {speed:,.0f} | {lead:.1f}x | {figures['GiB']:.1f} | {note} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
