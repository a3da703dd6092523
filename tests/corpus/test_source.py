import json
import logging

import numpy as np
import pytest
from typer.testing import CliRunner

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.cli import display
from ernie_kit.cli.app import app
from ernie_kit.config import CorpusConfig
from ernie_kit.corpus import preview
from ernie_kit.corpus.source import Source
from ernie_kit.study.design import read_study


def linked(file, **settings):
    [document] = ernie_kit.link(file, **settings)
    return [mention.entity for mention in document.mentions]


def test_several_names_files_are_merged(write, pretrained):
    names = [write("a.txt", "Harbin\n"), write("b.txt", "Lanzhou\n")]
    assert linked(write("text.txt", "From Harbin to Lanzhou."), names=names) == ["Harbin", "Lanzhou"]
    collator = ernie_kit.MaskingCollator(pretrained, "entity", names=[*names, "Paris"])
    assert sorted(collator._annotator.names) == ["Harbin", "Lanzhou", "Paris"]

    arguments = ["link", str(write("text.txt", "From Harbin to Lanzhou.")), "--json"]
    printed = CliRunner().invoke(app, [*arguments, *(f"--names={file}" for file in names)]).stdout
    assert [mention["entity"] for mention in json.loads(printed)["mentions"]] == ["Harbin", "Lanzhou"]

    study = write("study.yaml", "corpus: text.txt\nnames: [a.txt, b.txt]\nvariants: [ernie-1]\n")
    assert read_study(study).names == list(map(str, names))


def test_each_file_is_reported_once_and_many_share_a_line(write, tmp_path, caplog):
    caplog.set_level(logging.INFO, "ernie_kit.files")
    for number in range(40):
        write(f"texts/{number:02}.csv", "id,text\n1,Harbin\n2,Paris\n")
    assert len(list(ernie_kit.link(tmp_path / "texts", names=write("names.txt", "Harbin")))) == 80
    lines = [message for message in caplog.messages if message.startswith("Read")]
    assert len(lines) == 7
    assert lines[1] == "Read 00.csv: CSV with the text in 'text'; 2 documents."
    assert lines[-1] == "Read 35 more files: 35 as CSV with the text in 'text'; 70 documents."


def test_a_sampled_file_is_reported_as_such(write, caplog):
    caplog.set_level(logging.INFO, "ernie_kit.files")
    source = Source(CorpusConfig(paths=write("a.txt", "word\n" * 100)))
    source.sample(10)
    source.report.finish()
    assert caplog.messages == ["Read a.txt: plain text with a document a line; a sample of 2 documents."]


def test_an_encoding_error_names_the_file_and_its_own_key(write):
    text = write("text.txt", "哈尔滨。".encode("gbk"))
    files = {"graph": write("graph.tsv", "哈尔滨\t在\t中\n"), "names": write("names.txt", "哈尔滨\n")}
    with pytest.raises(InputError, match=r"text\.txt is not utf-8.* --encoding gb18030"):
        linked(text, **files)
    for key, file in files.items():
        with pytest.raises(InputError, match=rf"{file.name} is not gbk.* corpus\.{key}_encoding=utf-8"):
            linked(text, encoding="gbk", **{key: file})
        assert linked(text, encoding="gbk", **{key: file, f"{key}_encoding": "utf-8"}) == ["哈尔滨"]


def test_a_refused_names_file_is_settled_by_the_key_that_the_message_names(write):
    text = write("text.txt", "He took aspirin.")
    names = write("names.tsv", "aspirin\tD001\nheparin\tD002\n")
    with pytest.raises(InputError, match=r"--set corpus\.names_columns=name,id"):
        linked(text, names=names)
    assert linked(text, names=names, names_columns="name,id") == ["D001"]


def test_the_graphs_keys_reach_its_reader(write):
    graph = write("graph.txt", "心肌梗死;别名;心梗\n心肌梗死;类型;疾病\n心肌梗死;症状;胸痛\n")
    keys = {"alias_relations": "别名", "type_relations": ["类型"], "graph_delimiter": "semicolon"}
    assert linked(write("text.txt", "心梗是一种疾病。"), graph=graph, **keys) == ["心肌梗死"]


def test_a_key_joins_the_fingerprint_only_when_it_is_set():
    plain = Source(CorpusConfig()).settings
    assert set(plain) == {
        *("linker", "names", "graph", "titles", "spacy", "language", "header", "tags", "segmenter"),
        *(
            "encoding",
            "text_field",
            "documents",
            "spans",
            "holdout",
            "vocabulary_size",
            "words",
            "words_from",
        ),
    }
    assert Source(CorpusConfig(text_header=False)).settings == plain | {"text_header": False}


def test_a_long_document_is_previewed_in_parts_and_joined(write, base, monkeypatch):
    file = write("a.txt", "哈尔滨是黑龙江的省会。" * 30 + "\n北京\n")
    whole = list(ernie_kit.tokenize(file, base=base, names=sample.NAMES))
    monkeypatch.setattr(preview, "LONGEST_DOCUMENT", 50)
    joined = list(ernie_kit.tokenize(file, base=base, names=sample.NAMES))
    np.testing.assert_equal(list(map(vars, joined)), list(map(vars, whole)))
    assert len(list(ernie_kit.tokenize(file, base=base, in_parts=True))) > 7

    masked, _ = ernie_kit.mask(file, base=base, names=sample.NAMES, strategy="entity")
    assert masked.masked.max() > 50
    assert len(masked.levels["entity"])
    assert set(map(tuple, masked.levels["entity"])) <= set(map(tuple, whole[0].entities))


def test_long_lists_are_printed_in_slices_as_the_same_json(base, monkeypatch, capsysbinary):
    documents = list(ernie_kit.mask(sample.CORPUS, base=base))[:2]
    display.show_lines(documents)
    whole = capsysbinary.readouterr().out
    monkeypatch.setattr(display, "JSON_SLICE", 7)
    display.show_lines(documents)
    assert capsysbinary.readouterr().out == whole
    assert json.loads(whole.splitlines()[0])["tokens"] == documents[0].tokens
