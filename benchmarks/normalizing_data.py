"""The labelled terms that the normalizer is fitted and measured on."""

import os
from dataclasses import dataclass
from pathlib import Path

DATA = Path(os.environ["ERNIE_KIT_DATA"])
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Domain:
    names: Path
    train: Path
    dev: Path
    model: str


def _diseases(folder: str) -> Domain:
    files = DATA / "en" / folder
    return Domain(DATA / "en/medic/names.tsv.gz", files / "train.jsonl.gz", files / "dev.jsonl.gz", ENGLISH)


_YIDU = DATA / "zh/yidu_n7k"
DOMAINS = {
    "bc5cdr": _diseases("bc5cdr"),
    "ncbi_disease": _diseases("ncbi_disease"),
    "yidu_n7k": Domain(_YIDU / "code.txt.gz", _YIDU / "train.tsv.gz", _YIDU / "dev.tsv.gz", MULTILINGUAL),
}
