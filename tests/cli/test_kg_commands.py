import json
from itertools import permutations

import pytest

TRIPLES = "Q1\tin\tQ2\nQ2\tin\tQ3\nQ3\tnear\tQ1\nQ3\tnear\tQ4\nQ5\tin\tQ6\n"


@pytest.fixture
def files(write):
    return (
        "--graph",
        write("graph.tsv", TRIPLES),
        "--names",
        write("names.tsv", "Q1\tParis\nQ4\t北京\nQ5\tOslo\n"),
    )


def test_stats_import_prune_and_neighbors(cli, write, files):
    def run(*arguments):
        return json.loads(cli("kg", *arguments, "--json").stdout)

    assert run("import", *files, "--out", "plain")["names"] == 3
    stats = run("stats", "--graph", "plain")
    assert [stats[key] for key in ("triples", "entities", "relations", "components")] == [5, 6, 2, 2]
    assert run("prune", "--graph", "plain", "--core", 2, "--out", "core")["triples"] == 3
    assert run("prune", *files, "--corpus", write("a.txt", "我在北京"), "--out", "near")["entities"] == 2
    assert run("neighbors", "Oslo", "--graph", "plain") == {"triples": [["Q5", "in", "Q6"]]}
    assert "Q5 (Oslo)  in  Q6" in cli("kg", "neighbors", "Q6", *files).stdout
    assert "components" in cli("kg", "stats", *files[:2]).stdout
    assert (
        "No triple would be left" in cli("kg", "prune", *files, "--core", 9, "--out", "none", code=1).stderr
    )


def test_train_ranks_the_test_triples_far_better_than_chance(cli, write):
    """There are 20 groups of 5 entities, so random vectors would give a Hits@10 of about 0.1."""
    train = []
    test = []
    for group in range(20):
        members = [f"Q{5 * group + index}" for index in range(5)]
        held_out, *others = (f"{head}\tnear\t{tail}\n" for head, tail in permutations(members, 2))
        test.append(held_out)
        train += others
    files = "--graph", write("train.tsv", "".join(train)), "--test", write("test.tsv", "".join(test))
    result = cli("kg", "train", *files, "--dim", 16, "--epochs", 30, "--out", "vectors", "--json")
    figures = json.loads(result.stdout)
    assert [figures[key] for key in ("triples", "entities", "dim")] == [380, 100, 16]
    assert figures["hits_at_10"] > 0.8
    assert figures["mrr"] > 0.3
    assert figures["seconds"] > 0


def test_link_prints_mentions_and_coverage_and_scores_itself(cli, write, files):
    file = write("a.jsonl", [{"text": "😀 Paris和北京"}, {"text": ""}])
    result = cli("link", file, *files, "--json")
    first, second = map(json.loads, result.stdout.splitlines())
    assert [[m[key] for key in ("start", "end", "entity")] for m in first["mentions"]] == [
        [2, 7, "Q1"],
        [8, 10, "Q4"],
    ]
    assert second["mentions"] == [] and 0 < first["mentions"][0]["score"] < 1
    assert "2 mentions of 2 entities cover 70.0%" in result.stderr and "'Paris' → 'Q1'" in result.stderr
    assert "⟦Paris⟧(Q1 0." in cli("link", file, *files).stdout
    assert (
        json.loads(cli("link", write("gold.jsonl", result.stdout), *files, "--gold", "--json").stdout)["f1"]
        == 1
    )
    assert "needs --names or --graph" in cli("link", file, code=1).stderr


def test_named_relations_give_aliases_and_types_to_link_and_import(cli, write):
    graph = write("syn.txt", "头实体|关系|尾实体\n心肌梗死|同义词|心梗\n心肌梗死|类别|疾病\n")
    text = write("text.txt", "既往心梗，该疾病未复发。\n")
    options = (
        "--graph",
        graph,
        "--delimiter",
        "pipe",
        "--alias-relation",
        "同义词",
        "--type-relation",
        "类别",
    )

    def linked(*arguments):
        mentions = json.loads(cli("link", text, *arguments, "--json").stdout)["mentions"]
        return [(mention["start"], mention["end"], mention["entity"]) for mention in mentions]

    assert linked(*options) == [(2, 4, "心肌梗死")]
    assert linked(*options, "--names", write("names.tsv", "心肌梗死\t心肌梗塞\n")) == [(2, 4, "心肌梗死")]
    result = cli("kg", "import", *options, "--out", "plain", "--json")
    assert json.loads(result.stdout)["types"] == 1
    assert result.stderr.count("Read syn.txt") == 1
    assert linked("--graph", "plain") == [(2, 4, "心肌梗死")]
    assert json.loads(cli("kg", "stats", *options, "--json").stdout)["entities"] == 1
    assert "no triples to train on" in cli("kg", "train", *options, "--out", "vectors", code=1).stderr


def test_several_names_files_are_merged(cli, write, files):
    more = write("more.tsv", "Q6\tBergen\n")
    assert (
        json.loads(cli("kg", "import", *files, "--names", more, "--out", "g", "--json").stdout)["names"] == 4
    )


def test_set_says_how_to_read_the_names_file(cli, write):
    files = "--graph", write("graph.tsv", TRIPLES), "--names", write("names.tsv", "Oslo\tQ5\nParis\tQ1\n")
    shown = cli("kg", "neighbors", "Oslo", *files, "--set", "corpus.names_columns=name,id").stdout
    assert "Q5 (Oslo)  in  Q6" in shown
    assert "only the keys" in cli("kg", "neighbors", "Q5", *files, "--set", "corpus.tags=true", code=1).output
