"""Words against characters: the tokens of held-out text, and the time to encode the same text.

ERNIE_KIT_DATA=… python benchmarks/words.py
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import GPU, seconds_per_call, table

import ernie_kit
from ernie_kit.corpus.readers import read_documents

DATA = Path(os.environ["ERNIE_KIT_DATA"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--base", default="google-bert/bert-base-chinese")
    base = parser.parse_args().base
    *seen, held_out = sorted((DATA / "zh/zhwiki_2019").iterdir())
    *seen, other = seen
    texts = [document.text for file in (other, held_out) for document in read_documents(file)]
    with tempfile.TemporaryDirectory() as folder:
        ernie_kit.add_words(base, Path(folder, "jieba"))
        ernie_kit.add_words(base, Path(folder, "corpus"), corpus=seen)
        vocabularies = {
            "Characters": base,
            "Released WoBERT": DATA / "zh/vocab/wobert_chinese_base",
            "The paper's recipe": Path(folder, "jieba"),
            "Chosen on the other articles": Path(folder, "corpus"),
        }
        rows = []
        for name, path in vocabularies.items():
            tokenizer = ernie_kit.Tokenizer.from_pretrained(path)
            ids = tokenizer.encode(*texts).ids
            rows.append(
                [
                    name,
                    f"{len(tokenizer.vocabulary):,}",
                    f"{len(ids):,}",
                    f"{np.mean(ids == tokenizer.unknown_id):.2%}",
                ]
            )
        table(["Vocabulary", "Entries", "Tokens", "Unknown"], rows)

        characters = ernie_kit.load(base)
        words = ernie_kit.load(Path(folder, "jieba"))
        stock = transformers.AutoModel.from_pretrained(base).to(words.hardware.device)
        stock_tokenizer = transformers.AutoTokenizer.from_pretrained(base)
        whole = "".join(texts).replace("\n", "")
        rows = []
        for size in (128, 256, 512):
            parts = [
                whole[at : at + size - 2]
                for at in np.linspace(0, len(whole) - size, (131_072 if GPU else 4096) // size, dtype=int)
            ]

            @torch.no_grad()
            def theirs(parts: list[str] = parts) -> None:
                for at in range(0, len(parts), step := 64 if GPU else 8):
                    inputs = stock_tokenizer(parts[at : at + step], padding=True, return_tensors="pt")
                    stock(**inputs.to(stock.device)).last_hidden_state.cpu()

            times = [
                seconds_per_call(call, 1)
                for call in (lambda p=parts: words.encode(p), lambda p=parts: characters.encode(p), theirs)
            ]
            rows.append([size, f"{times[1] / times[0]:.2f}x", f"{times[2] / times[0]:.2f}x"])
        table(["Characters in a text", "Words' lead over our characters", "Over transformers' BERT"], rows)


if __name__ == "__main__":
    main()
