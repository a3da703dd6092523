"""Print a hash of the weights after a short run of each variant and each task.

    python benchmarks/weight_hashes.py > before.txt

Run it before and after a refactoring, on one machine. The two outputs must be the same.
"""

import hashlib
import json
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import transformers

import ernie_kit
from ernie_kit import sample

VARIANTS = sorted(path.stem for path in Path(__file__).parents[1].glob("configs/*.yaml"))
RUNTIME = {"runtime.device": "cpu", "runtime.precision": "fp32"}
NAMES = sample.NAMES.read_text("utf-8").strip().split("\n")
TEXTS = sample.CORPUS.read_text("utf-8").strip().split("\n\n")


def report(name: str, model: Path) -> None:
    digest = hashlib.sha256()
    for file in sorted(model.glob("*.safetensors")):
        for key, tensor in sorted(safetensors.torch.load_file(file).items()):
            digest.update(key.encode() + tensor.numpy().tobytes())
    print(f"{name:32}{digest.hexdigest()[:16]}", flush=True)


def make_base(folder: Path) -> Path:
    """A tiny random BERT, with a vocabulary that is learned from the sample."""
    store = ernie_kit.prepare(sample.CORPUS, folder / "store", vocabulary_size=900)
    tokenizer = transformers.AutoTokenizer.from_pretrained(store.tokenizer_folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
    torch.manual_seed(0)
    model = transformers.BertForPreTraining(transformers.BertConfig(vocab_size=len(tokenizer), **sizes))
    model.save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    return folder / "base"


def task_rows(task: str) -> list[dict]:
    """Made-up rows from the sample's texts that mention two names."""
    rows = []
    for text in TEXTS:
        names = [name for name in NAMES if name in text][:2]
        if len(names) < 2:
            continue
        spans = [[text.index(name), text.index(name) + len(name)] for name in names]
        label = "ab"[len(rows) % 2]
        by_task = {
            "classify": {"text": text, "text_b": names[0], "label": label},
            "tag": {"text": text, "spans": [[*spans[0], label]]},
            "span": {"context": text, "question": names[1], "answers": [names[0]]},
            "typing": {"sent": text, "start": spans[0][0], "end": spans[0][1], "labels": [label, "c"]},
            "relation": {"text": text, "h": {"pos": spans[0]}, "t": {"pos": spans[1]}, "relation": label},
            "generate": {"source": text, "target": names[0]},
        }
        rows.append(by_task[task])
    return rows


def main(folder: Path) -> None:
    base = make_base(folder)
    graph = folder / "triples.tsv"
    graph.write_text("".join(f"{name}\tr\t{NAMES[index - 1]}\n" for index, name in enumerate(NAMES)), "utf-8")
    dialogues = folder / "dialogues.jsonl"
    dialogues.write_text("".join(json.dumps(NAMES[index : index + 4]) + "\n" for index in range(40)))
    overrides = RUNTIME | {"fusion.transe": {"epochs": 2}, "corpus.holdout": 0.2}
    options = {
        "names": sample.NAMES,
        "graph": graph,
        "steps": 16,
        "batch_tokens": 256,
        "overrides": overrides,
    }
    for variant in VARIANTS:
        report(
            variant, ernie_kit.pretrain(variant, sample.CORPUS, folder / variant, base=base, **options).model
        )
    run = ernie_kit.pretrain("ernie-thu", sample.CORPUS, folder / "scratch", scratch="tiny", **options)
    report("ernie-thu from scratch", run.model)
    continued = {"from_run": folder / "ernie-2", "dialogues": dialogues, "steps": 16, "overrides": RUNTIME}
    report("ernie-2 continued", ernie_kit.pretrain("ernie-2", None, folder / "continued", **continued).model)

    settings = {"epochs": 1, "batch_size": 4, "max_length": 64, "overrides": RUNTIME}
    for task in ("classify", "tag", "span", "typing", "relation", "generate"):
        train = folder / f"{task}.jsonl"
        train.write_text("".join(json.dumps(row) + "\n" for row in task_rows(task)))
        for variant in ("bert", "all-in-one"):
            run = ernie_kit.finetune(task, folder / variant, train, folder / f"{task}-{variant}", **settings)
            report(f"{task} on {variant}", run.model)
    run = ernie_kit.finetune(
        "tag", base, folder / "tag.jsonl", folder / "words", segmenters=["jieba"], **settings
    )
    report("tag with word attention", run.model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
