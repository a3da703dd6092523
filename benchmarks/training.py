"""Time the whole training loop beside the `transformers` Trainer, in one run.

    ERNIE_KIT_DATA=… python benchmarks/training.py [--precision fp32] [--peers sdpa eager compiled grouped]

Both sides train the same checkpoint by masked language modelling on the same text, with the same precision,
dropout, clipping and fused AdamW, and both build and mask their batches as they go. Only real tokens count.
Each measurement has a process of its own. The peer pads each micro-batch to its longest row; `grouped` first
sorts the rows by length, and on a GPU is compiled too.
"""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import GPU, now, paragraphs, trained_speed

import ernie_kit
from ernie_kit.config import RuntimeConfig
from ernie_kit.corpus.readers import read_documents
from ernie_kit.engine.hardware import Hardware
from ernie_kit.model.pretrained import Base

ROW = 508
"""The text tokens that fit in a row of 512 in every family."""


@dataclass(frozen=True)
class Job:
    base: str
    texts: list[str]
    rows: int
    """In a step."""
    precision: str
    warmup: int
    steps: int


def workloads(base: str, data: Path, count: int) -> dict[str, list[str]]:
    """English Wikipedia, cut into full rows, and as its own paragraphs without the headings."""
    tokenizer = ernie_kit.Tokenizer.from_pretrained(base)
    files = sorted((data / "en/wiki_featured").iterdir())[:2]
    full = []
    for document in (document for file in files for document in read_documents(file)):
        starts = tokenizer.encode(document.text).offsets[::ROW, 0]
        full += [document.text[start:end] for start, end in pairwise(starts)]
    short = paragraphs(files)
    sizes = np.diff(tokenizer.encode(*short).text_bounds)
    rng = np.random.default_rng(0)
    chosen = {
        "full rows": full,
        "paragraphs": [text for text, size in zip(short, sizes, strict=True) if size <= ROW],
    }
    return {
        name: [texts[index] for index in rng.integers(len(texts), size=count)]
        for name, texts in chosen.items()
    }


def time_ours(job: Job) -> dict[str, float]:
    names = Path(os.environ["ERNIE_KIT_DATA"], "en/wikidata/names.tsv.gz")
    tokens = len(ernie_kit.Tokenizer.from_pretrained(job.base).encode(*job.texts)) / len(job.texts) + 3
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.jsonl")
        corpus.write_text("".join(json.dumps({"text": text}) + "\n" for text in job.texts))
        keys = {"objectives.nsp": 0, "corpus.holdout": 0, "runtime.precision": job.precision}
        options = {"base": job.base, "names": names, "batch_tokens": round(job.rows * tokens)}
        speed, waiting = trained_speed("ernie-1", corpus, job.steps, keys, job.warmup, **options)
    return {"tokens/s": speed, "waiting": waiting}


class Clock(transformers.TrainerCallback):
    """It waits for the GPU only at the two ends of the timed steps."""

    def __init__(self, *steps: int) -> None:
        self.steps = steps
        self.times = []

    def on_step_end(self, args: object, state: transformers.TrainerState, *_: object, **__: object) -> None:
        if state.global_step in self.steps:
            self.times.append(now())


def time_peer(job: Job, mode: str) -> dict[str, float]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.base)
    encoded = tokenizer(job.texts, truncation=True, max_length=512, return_special_tokens_mask=True)
    rows = [dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)]
    micro_batch_rows = min(job.rows, 128 if GPU else 8)  # More rows than that can outgrow the memory.
    if mode == "grouped":
        rows.sort(key=lambda row: len(row["input_ids"]))
        rows = [
            row
            for at in np.random.default_rng(0).permutation(len(rows) // micro_batch_rows)
            for row in rows[at * micro_batch_rows :][:micro_batch_rows]
        ]
    shape = Base(job.base).shape
    # ModernBERT can run its MLM head on the masked tokens alone, as we do.
    options = {"sparse_prediction": True} if shape.model_type == "modernbert" else {}
    model = transformers.AutoModelForMaskedLM.from_pretrained(
        job.base, attn_implementation="eager" if mode == "eager" else "sdpa", **options
    )
    clock = Clock(job.warmup, job.warmup + job.steps)
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=job.warmup + job.steps,
            per_device_train_batch_size=micro_batch_rows,
            gradient_accumulation_steps=job.rows // micro_batch_rows,
            train_sampling_strategy="sequential",
            optim="adamw_torch_fused",
            weight_decay=0.01,
            bf16=job.precision == "bf16",
            use_cpu=not GPU,
            torch_compile=mode == "compiled" or (GPU and mode == "grouped"),
            dataloader_num_workers=8 if GPU else 0,
            remove_unused_columns=False,
            logging_nan_inf_filter=False,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        collator = transformers.DataCollatorForLanguageModeling(
            tokenizer, mlm_probability=shape.family.masking_rate, pad_to_multiple_of=8
        )
        trainer = transformers.Trainer(model, arguments, collator, rows, callbacks=[clock])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    sizes = np.array([len(row["input_ids"]) for row in rows[job.warmup * job.rows :]]).reshape(
        -1, micro_batch_rows
    )
    return {
        "tokens/s": sizes.sum() / (clock.times[1] - clock.times[0]),
        "padding": 1 - sizes.mean() / sizes.max(axis=1).mean(),
    }


def measure(job: Job, side: str) -> dict[str, float]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    figures = time_ours(job) if side == "ernie-kit" else time_peer(job, side)
    return figures | {"GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    native = "bf16" if Hardware.choose(RuntimeConfig()).bf16 else "fp32"
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--precision", choices=["bf16", "fp32"], default=native)
    parser.add_argument(
        "--peers", nargs="*", choices=["sdpa", "eager", "compiled", "grouped"], default=["sdpa", "eager"]
    )
    parser.add_argument("--warmup", type=int, default=10 if GPU else 2, help="steps that are not timed")
    parser.add_argument("--steps", type=int, default=30 if GPU else 4, help="a multiple of --warmup")
    parser.add_argument("--base", default="google-bert/bert-base-uncased")
    parser.add_argument("--texts", nargs="+", default=["full rows", "paragraphs"])
    parser.add_argument(
        "--shrink", type=int, default=1, help="divide the rows of a step by this, on a slow CPU"
    )
    options = parser.parse_args()

    step_rows = {"full rows": 128 if GPU else 8, "paragraphs": 384 if GPU else 32}
    total = options.warmup + options.steps
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, {options.precision}")
    print("| Text | Trainer | Tokens/s | ernie-kit's lead | Peak host GiB | |\n" + "| --- " * 6 + "|")
    for name, texts in workloads(
        options.base, Path(os.environ["ERNIE_KIT_DATA"]), max(step_rows.values()) * total
    ).items():
        if name not in options.texts:
            continue
        rows = step_rows[name] // options.shrink
        job = Job(options.base, texts[: rows * total], rows, options.precision, options.warmup, options.steps)
        results = {}
        for side in ["ernie-kit", *options.peers]:
            if (name, side) == ("full rows", "grouped"):
                continue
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
