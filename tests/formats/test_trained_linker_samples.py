"""Trained linkers of each format. `python test_trained_linker_samples.py trained-v2` writes a new sample."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import ernie_kit

HERE = Path(__file__).parent


@pytest.mark.parametrize("sample", sorted(path.name for path in HERE.glob("trained-v*")))
def test_a_trained_linker_gives_the_answers_that_it_gave(sample):
    linker = ernie_kit.load_linker(HERE / sample)
    assert linker.names == {"H": ["Harbin", "哈尔滨"], "S": ["Songhua River"]}
    results = linker.normalizer.normalize(["the Ice City", "Sungari", "哈尔滨市", "River Songhua"])
    assert [result.answers for result in results] == [["H"], ["S"], ["H"], ["S"]]
    assert [mention[:3] for mention in linker.link(["We saw Harbin."])[0]] == [(7, 13, "H")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (names := Path(folder, "names.tsv")).write_text(
            "id\tname\talias\nH\tHarbin\t哈尔滨\nS\tSonghua River\n", "utf-8"
        )
        (terms := Path(folder, "terms.tsv")).write_text("term\tanswer\nIce City\tH\nSungari\tS\n", "utf-8")
        run = ernie_kit.finetune("link", HERE / "v1/base", terms, Path(folder, "run"), names=names, epochs=1)
        shutil.copytree(run.model, HERE / sys.argv[1])
