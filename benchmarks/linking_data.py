"""The labelled texts on which the linker is fitted and measured, each with its names, graph and corpus."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from kg.files import read_lines
from kg.names import Names, write_names

DATA = Path(os.environ["ERNIE_KIT_DATA"])
Records = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Domain:
    name: str
    fitting: Records
    """The part on which the weights are fitted."""
    reporting: Records
    corpus: Path
    files: dict[str, Path]
    """The `names`, `graph` and `titles` that the domain has."""

    @property
    def group(self) -> Path:
        """Domains that share their names have the same group."""
        return next(iter(self.files.values()))


def domains(scratch: Path) -> Iterator[Domain]:
    """`scratch` is a folder for the names file that is made here."""
    pubmed = DATA / "en/pubmed"
    for name in ("bc5cdr", "ncbi_disease"):
        train, dev = (json_lines(DATA / f"en/{name}/{split}.jsonl.gz") for split in ("train", "dev"))
        yield Domain(name, train, dev, pubmed, files("en/medic", "names", "graph"))

    # A short list that a user wrote for their own text: the chemicals that half of the abstracts mention.
    train, dev = (list(chemicals(split)) for split in ("Training", "Development"))
    write_names(scratch / "chemicals.tsv", mentioned_names(train[:250]))
    yield Domain("chemicals", train[250:], dev, pubmed, {"names": scratch / "chemicals.tsv"})

    articles = json_lines(DATA / "en/wiki_fair/wiki-fair-v2-no-coref.benchmark.jsonl.gz")
    wikidata = files("en/wikidata", "names", "graph", "titles")
    yield Domain("wiki_fair", articles[:40], articles[40:], DATA / "en/wiki_featured", wikidata)

    train, dev = (
        json.loads("".join(read_lines(DATA / f"zh/cmeee/{split}.json.gz"))) for split in ("train", "dev")
    )
    yield Domain("cmeee", train, dev, DATA / "zh/medical_text", files("zh/disease_graph", "names", "graph"))

    dev, test = (list(uner(split)) for split in ("dev", "test"))
    yield Domain("uner", dev, test, DATA / "zh/zhwiki_2019", files("zh/dbp15k", "graph"))


def files(folder: str, *keys: str) -> dict[str, Path]:
    return {key: DATA / folder / f"{'triples' if key == 'graph' else key}.tsv.gz" for key in keys}


def chemicals(split: str) -> Iterator[dict[str, Any]]:
    """BC5CDR's abstracts, with their mentions of chemicals."""
    lines = read_lines(DATA / f"en/bc5cdr/CDR_{split}Set.PubTator.txt.gz")
    for title, abstract, *rows in (list(block) for filled, block in groupby(lines, bool) if filled):
        mentions = [
            {
                "start": int(row[1]),
                "end": int(row[2]),
                "entity": None if row[5] == "-1" else row[5].split("|"),
            }
            for row in (line.split("\t") for line in rows)
            if row[4:5] == ["Chemical"]
        ]
        yield {"text": f"{title.split('|', 2)[2]} {abstract.split('|', 2)[2]}", "mentions": mentions}


def mentioned_names(records: Records) -> Names:
    """The texts of each entity's mentions, the commonest first."""
    counts = Counter(
        (mention["entity"][0], record["text"][mention["start"] : mention["end"]])
        for record in records
        for mention in record["mentions"]
        if mention["entity"]
    )
    names: Names = {}
    for (entity, text), _ in counts.most_common():
        names.setdefault(entity, []).append(text)
    return names


def json_lines(path: Path) -> Records:
    return [json.loads(line) for line in read_lines(path)]


def uner(split: str) -> Iterator[dict[str, Any]]:
    """UNER's sentences, with the spans of their people, places and organisations."""
    path = DATA / f"zh/uner_gsdsimp/zh_gsdsimp-ud-{split}.iob2.gz"
    lines = (line for line in read_lines(path) if not line.startswith("#"))
    for rows in ([line.split("\t") for line in block] for filled, block in groupby(lines, bool) if filled):
        edges = [0, *accumulate(len(row[1]) for row in rows)]
        mentions: list[dict[str, int]] = []
        for row, start, end in zip(rows, edges, edges[1:], strict=False):
            if row[2].startswith("B"):
                mentions.append({"start": start, "end": end})
            elif row[2].startswith("I"):
                mentions[-1]["end"] = end
        yield {"text": "".join(row[1] for row in rows), "mentions": mentions}
