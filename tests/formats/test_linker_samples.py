"""Saved linkers of each format. `python test_linker_samples.py linker-v3` writes the sample of a new one."""

import json
import sys
from pathlib import Path

import ernie_kit
from ernie_kit.linkers import save_linker
from kg import read_graph
from kg.linking.contract import Knowledge
from kg.linking.linker import EvidenceLinker

HERE = Path(__file__).parent
NAMES = {"D1": ["myocardial infarction", "heart attack"], "D2": ["肺炎"], "C": ["illness"]}


def test_format_1_keeps_its_entities_and_names_and_can_be_saved_again(tmp_path):
    folder = HERE / "v1/run/data/linker"
    stored = json.loads((folder / "strings.json").read_bytes())
    migrated = EvidenceLinker.load(folder)
    migrated.save(tmp_path)
    for linker in (migrated, EvidenceLinker.load(tmp_path)):
        assert linker.entities == stored["entities"]
        assert linker.names == {name: [name] for name in stored["names"]}
        [mentions] = linker.link(["Harbin stands on the Songhua River, and not on a songhua river."])
        assert [(mention.start, mention.name) for mention in mentions] == [
            (0, "Harbin"),
            (21, "Songhua River"),
        ]


def test_format_2_gives_the_links_that_it_gave():
    linker = ernie_kit.load_linker(HERE / "linker-v2")
    assert linker.names == NAMES
    [mentions] = linker.link(["He had two heart attacks. 他得了肺炎。"])
    assert [(*mention[:3], mention.name, mention.types) for mention in mentions] == [
        (11, 24, "D1", "myocardial infarction", ("illness",)),
        (29, 31, "D2", "肺炎", ("illness",)),
    ]


if __name__ == "__main__":
    graph = read_graph([("D1", "is_a", "C"), ("D2", "is_a", "C")])
    save_linker(EvidenceLinker.build(Knowledge(NAMES, graph)), "evidence", HERE / sys.argv[1])
