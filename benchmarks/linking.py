"""The linker's accuracy and speed, in English and Chinese.

    ERNIE_KIT_DATA=… python benchmarks/linking.py [--split dev]

`dev` is what the weights were set on: Wiki-Fair's first 40 articles and UNER's development set.
"""

import argparse
import json
import os
import time
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path

from ernie_kit.corpus.readers import read_documents
from ernie_kit.text.document import Document
from kg import read_graph
from kg.files import read_lines
from kg.linking.contract import Knowledge
from kg.linking.linker import EvidenceLinker
from kg.linking.scoring import Gold, score
from kg.names import read_names
from kg.titles import read_titles


def corpus(folder: Path) -> list[Document]:
    return [document for file in sorted(folder.iterdir()) for document in read_documents(file)]


def speed(linker: EvidenceLinker, texts: list[str]) -> str:
    started = time.perf_counter()
    mentions = sum(map(len, linker.link(texts)))
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    rate = megabytes / (time.perf_counter() - started)
    return f"{mentions:,} mentions in {megabytes:.1f} MB, at {rate:.1f} MB/s"


def english(data: Path, split: str) -> None:
    folder = data / "en/wikidata"
    knowledge = Knowledge(
        read_names(folder / "names.tsv.gz"),
        read_graph(folder / "triples.tsv.gz"),
        read_titles(folder / "titles.tsv.gz"),
    )
    records = list(
        map(json.loads, read_lines(data / "en/wiki_fair/wiki-fair-v2-no-coref.benchmark.jsonl.gz"))
    )
    records = records[:40] if split == "dev" else records[40:]
    texts = [record["text"] for record in records]
    golds = list(map(Gold.from_record, records))
    pages = corpus(data / "en/wiki_featured")
    samples = {
        "corpus with anchors": pages,
        "corpus without anchors": [replace(page, links=()) for page in pages],
        "no corpus but the articles": list(map(Document, texts)),
    }
    for name, sample in samples.items():
        linker = EvidenceLinker.build(knowledge, sample)
        print(
            f"Wiki-Fair, {name}:",
            {
                k: round(v, 3)
                for k, v in score(zip(linker.link(texts), golds, strict=True), knowledge.names).items()
            },
        )
        if sample is pages:
            print("en/wiki_featured:", speed(linker, [page.text for page in pages]))


def chinese(data: Path, split: str) -> None:
    pages = corpus(data / "zh/zhwiki_2019")
    linker = EvidenceLinker.build(Knowledge(graph=read_graph(data / "zh/dbp15k/triples.tsv.gz")), pages)
    print("zh/zhwiki_2019:", speed(linker, [page.text for page in pages]))
    lines = (
        line
        for line in read_lines(data / f"zh/uner_gsdsimp/zh_gsdsimp-ud-{split}.iob2.gz")
        if line[:1] != "#"
    )
    mentions = on_edges = exact = inside = gold = 0
    for rows in ([line.split("\t") for line in block] for filled, block in groupby(lines, bool) if filled):
        edges = [0, *accumulate(len(row[1]) for row in rows)]
        entities: list[tuple[int, int]] = []
        for row, start, end in zip(rows, edges, edges[1:], strict=False):
            if row[2] != "O":
                entities.append((entities.pop()[0] if row[2][0] == "I" else start, end))
        gold += len(entities)
        for start, end, _, _ in linker.link(["".join(row[1] for row in rows)])[0]:
            mentions += 1
            on_edges += start in edges and end in edges
            exact += (start, end) in entities
            inside += any(first <= start and end <= last for first, last in entities)
    print(
        f"UNER: of {mentions} mentions, {on_edges / mentions:.1%} are on gold word boundaries, "
        f"{exact / mentions:.1%} are a gold entity and {inside / mentions:.1%} are one or inside one; "
        f"{exact / gold:.1%} of {gold} are found"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    for language in (english, chinese):
        language(Path(os.environ["ERNIE_KIT_DATA"]), parser.parse_args().split)
