import json

import numpy as np
import pytest
import yaml
from scipy import stats

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.model.network import Network
from ernie_kit.study.facts import read_facts
from ernie_kit.study.statistics import summarise

ROWS = [
    {
        "sent": f"we saw {name} {day}",
        "start": 7,
        "end": 7 + len(name),
        "labels": [kind],
        "ents": [[name, 7, 7 + len(name), 1]] * linked,
    }
    for name, kind, linked in [("Paris", "city", 1), ("River Nile", "river", 1), ("Cairo", "city", 0)]
    for day in range(4)
]


@pytest.fixture
def study(write, base, graph):
    def study(**changes):
        write("rows.jsonl", ROWS)
        write("test.jsonl", [row | {"sent": row["sent"] + " today"} for row in ROWS])
        write("other.jsonl", [ROWS[0] | {"labels": ["town"]}])
        values = {
            "corpus": str(sample.CORPUS),
            "names": str(sample.NAMES),
            "graph": str(graph),
            "base": str(base),
        }
        values |= {"steps": 4, "seeds": 2, "set": {"corpus.holdout": 0.2, "training.max_length": 64}}
        values["variants"] = {
            "ernie-thu": {"set": {"fusion.transe": {"epochs": 1, "dim": 8}}},
            "unlinked": {
                "variant": "ernie-thu",
                "set": {"fusion.transe": {"epochs": 1, "dim": 8}},
                "finetune": {"links": "none"},
            },
        }
        values["tasks"] = {
            "types": {
                "task": "typing",
                "train": "rows.jsonl",
                "test": "test.jsonl",
                "finetune": {"epochs": 1, "dev_every": 4},
            }
        }
        return write("study.yaml", yaml.safe_dump(values | changes))

    return study


def test_variants_meet_the_control_at_equal_tokens_and_finished_work_is_reused(study, tmp_path, monkeypatch):
    ernie_kit.compare(study(start={"training.steps": 2}, variants=[]), out := tmp_path / "out")
    file = study(start={"training.steps": 2})
    results = ernie_kit.compare(file, out)
    assert list(results["variants"]) == ["bert", "ernie-thu", "unlinked"]
    assert len({variant["tokens"] for variant in results["variants"].values()}) == 1
    assert sorted(path.name for path in (out / "runs").iterdir()) == ["bert", "ernie-thu"]
    assert len(list((out / "tasks/types/bert").iterdir())) == 2
    assert len(list((out / "data").iterdir())) == 1 and list(results["tasks"]) == [
        "types",
        "types, rows with a link",
    ]
    assert len(results["tasks"]["types"]["variants"]["unlinked"]["scores"]) == 2
    assert results["variants"]["bert"]["probes"]["entities"]["count"] > 0

    page = (out / "report.html").read_text("utf-8")
    monkeypatch.setattr(Loop, "step", None)
    assert ernie_kit.compare(file, out) == results
    assert json.loads((out / "results.json").read_text()) == results | {"version": 1}
    assert ernie_kit.report(out).read_text("utf-8") == page and "unlinked" in page


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": ["ernie-9"]}, "no variant 'ernie-9'"),
        ({"variants": {"../up": {}}}, "variants"),
        ({"variants": {"bert": {"set": {"training.steps": 9}}}}, "equal tokens"),
        ({"variants": {"bert": {"finetune": {"epoch": 9}}}}, "Did you mean 'epochs'"),
        (
            {"tasks": {"a": {"task": "relation", "train": "rows.jsonl", "dev": "rows.jsonl"}}},
            "head and the tail",
        ),
        ({"tasks": {"a": {"task": "typing", "train": "rows.jsonl"}}}, "needs a `dev`"),
        ({"variants": [{"ernie-1": {"set": {"training": {"steps": 9}}}}]}, "equal tokens"),
        ({"variants": {"ernie-1": {"set": {"training.max_length": 4096}}}}, "more than the model's"),
        (
            {"tasks": {"a": {"task": "typing", "train": "rows.jsonl", "test": "other.jsonl"}}},
            "'town' is not in",
        ),
        ({"facts": "rows.jsonl"}, "templates.jsonl is missing"),
        ({"names": "absent.txt"}, "does not exist"),
    ],
)
def test_a_fault_in_the_file_shows_before_any_training(study, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        ernie_kit.compare(study(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_interval_is_welchs_and_a_difference_inside_it_is_noise():
    control = [0.70, 0.71, 0.73]
    near = [0.72, 0.73, 0.72]
    far = [0.80, 0.81, 0.80]
    near_variance = np.var(near, ddof=1) / 3
    control_variance = np.var(control, ddof=1) / 3
    variance = near_variance + control_variance
    degrees_of_freedom = variance**2 / (near_variance**2 / 2 + control_variance**2 / 2)
    margin = stats.t.ppf(0.975, degrees_of_freedom) * np.sqrt(variance)
    assert summarise(near, control)["interval"] == pytest.approx([0.01 - margin, 0.01 + margin])
    verdicts = [
        summarise(*pair)["verdict"] for pair in ((near, control), (far, control), (control, far), ([1], [0]))
    ]
    assert verdicts == ["noise", "better", "worse", "cannot tell"]


@pytest.mark.filterwarnings("error")
def test_a_control_whose_seeds_all_agree_gives_an_interval_and_no_warning():
    margin = stats.t.ppf(0.975, 2) * 0.01 / np.sqrt(3)
    summary = summarise([0.79, 0.80, 0.81], [0.7, 0.7, 0.7])
    assert summary["interval"] == pytest.approx([0.1 - margin, 0.1 + margin])


@pytest.fixture
def feeds(monkeypatch):
    seen = []
    forward = Network.forward
    monkeypatch.setattr(
        Network, "forward", lambda self, feed, *rest: seen.append(feed) or forward(self, feed, *rest)
    )
    return seen


def test_a_cloze_hides_the_whole_entity_and_every_link_to_it(fused, write, feeds, tokenizer):
    corpus = write("a.txt", "The Yangtze River is the Yangtze River, and not the Pearl River.")
    assert ernie_kit.probe(fused.model, corpus=corpus)["entities"]["count"] == 3
    [feed] = feeds
    ids = ernie_kit.load(fused.model).network.entities.ids
    rows = [feed.rows(row, row + 1) for row in range(3)]
    assert [[ids[e] for e in row.entities if e >= 0] for row in rows] == [["Pearl River"]] * 2 + [
        ["Yangtze River"] * 2
    ]
    assert (rows[0].ids == tokenizer.mask_id).sum() == len(tokenizer.encode("Yangtze River"))


def test_facts_are_split_by_the_runs_graph_and_only_the_subject_is_linked(fused, write, feeds, tokenizer):
    write("templates.jsonl", [{"relation": "r1", "template": "[Y] comes before [X] ."}])
    facts = [
        {"sub_label": "Cairo", "relation": "r1", "obj_label": name}
        for name in ("Egypt", "River Nile", "Sudan")
    ]
    figures = ernie_kit.probe(fused.folder, facts=write("facts.jsonl", facts))
    assert [figures[name]["count"] for name in ("facts", "facts in the graph", "facts not in the graph")] == [
        3,
        1,
        2,
    ]
    feed = feeds[-2]
    [cairo] = ernie_kit.load(fused.model).network.entities.rows(["Cairo"])
    assert feed.entities[feed.entities >= 0].tolist() == [cairo]
    assert np.flatnonzero(feed.ids == tokenizer.mask_id).tolist() == list(
        range(1, 1 + len(tokenizer.encode("Egypt")))
    )


def test_a_fact_is_asked_in_each_template_of_its_relation(fused, write):
    forms = ["[Y] comes before [X] .", "[X] follows [Y] .", "[X] follows [Y] ."]
    write("templates.jsonl", [{"relation": "r1", "template": form} for form in forms])
    file = write("facts.jsonl", [{"sub_label": "Cairo", "relation": "r1", "obj_label": "River Nile"}])
    asked = [(f.text, f.text[slice(*f.subject)], f.text[slice(*f.answer)]) for f in read_facts(file, None)]
    assert asked == [
        ("River Nile comes before Cairo .", "Cairo", "River Nile"),
        ("Cairo follows River Nile .", "Cairo", "River Nile"),
    ]
    assert ernie_kit.probe(fused.model, facts=file)["facts"]["count"] == 2
