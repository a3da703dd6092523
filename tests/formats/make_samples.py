"""Write a sample of every stored format, from the built-in sample: `python make_samples.py v2`.

Run it when a format's version rises, and keep the older folders: they are what users have on their disks.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import transformers

import ernie_kit
from ernie_kit import sample
from ernie_kit.text.vocabulary import learn_pretrained

TEXT = "哈尔滨是黑龙江的省会。Harbin stands on the Songhua River."
KEYS = {
    "corpus.words": 20,
    "fusion.transe": {"dim": 4, "epochs": 1},
    "runtime.precision": "fp32",
    "runtime.device": "cpu",
}


def pretrain(folder):
    options = {"base": folder / "base", "graph": folder / "triples.tsv", "steps": 6, "batch_tokens": 64}
    return ernie_kit.pretrain("all-in-one", folder / "corpus.txt", folder / "run", overrides=KEYS, **options)


def main(folder):
    texts = [
        text
        for text in sample.CORPUS.read_text("utf-8").split("\n\n")
        if "Harbin" in text or "哈尔滨" in text
    ]
    folder.mkdir()
    (folder / "corpus.txt").write_text("\n\n".join(texts) + "\n", "utf-8")
    (folder / "triples.tsv").write_text("哈尔滨\tin\t黑龙江\nHarbin\ton\tSonghua River\n", "utf-8")
    tokenizer = learn_pretrained(texts, 100)
    sizes = {"hidden_size": 4, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 4}
    config = transformers.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=64, **sizes)
    transformers.BertForMaskedLM(config).save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    run = pretrain(folder)
    with tempfile.TemporaryDirectory() as scratch:
        (rows := Path(scratch, "rows.tsv")).write_text("text\tlabel\n哈尔滨\tzh\nHarbin\ten\n", "utf-8")
        tuned = ernie_kit.finetune("classify", run.model, rows, Path(scratch, "tuned"), segmenters=["jieba"])
        shutil.copytree(tuned.model, folder / "tuned")
    expected = {"embedding": ernie_kit.load(run.model).embed(TEXT)[0].tolist()}
    expected |= next(ernie_kit.load(folder / "tuned").predict(TEXT))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    recipe = run.folder / "config.yaml"
    recipe.write_text(recipe.read_text("utf-8").replace(f"{folder}/", ""), "utf-8")
    for unwanted in (run.folder / "report.html", *folder.rglob(".lock")):
        unwanted.unlink()


if __name__ == "__main__":
    main(Path(__file__).parent.absolute() / sys.argv[1])
