import math
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.pretraining import entity_vectors as entity_sources
from ernie_kit.pretraining.dry_run import make_plan
from kg.embedding.vectors import Vectors

EXACT = {"training.dropout": 0, "training.head_steps": 0, "runtime.precision": "fp32"}


@pytest.fixture
def plan(fused, base, tmp_path):
    def plan(variant="ernie-thu", **overrides):
        options = {
            "base": base,
            "vectors": fused.folder / "vectors",
            "batch_tokens": 20_000,
            "max_length": 32,
        }
        return make_plan(variant, fused.folder / "data", tmp_path, tmp_path, None, overrides, options)

    return plan


def test_the_log_has_dea_by_kind_and_mlm_with_and_without_entities(fused):
    last = fused.metrics[-1]
    assert {
        "loss/dea",
        "accuracy/dea/kept",
        "majority/dea",
        "validation/mlm/shuffled-entities",
    } <= last.keys()
    assert last["validation/mlm"] != last["validation/mlm/no-entities"]
    assert fused.metrics[0]["before/mlm"] == pytest.approx(
        fused.metrics[0]["before/mlm/no-entities"], abs=1e-5
    )


def test_only_learned_vectors_are_in_a_checkpoint_and_the_rest_stay_on_the_disk(fused):
    [checkpoint] = (fused.folder / "checkpoints").glob("*.safetensors")
    entities = ernie_kit.load(fused.model).network.entities
    tables = [
        t for name, t in safetensors.torch.load_file(checkpoint).items() if "network/encoder.entity" in name
    ]
    assert [table.shape for table in tables] == [(len(entities.learned), 12)]
    assert 0 < len(entities.learned) <= 10 and isinstance(entities.frozen.table, np.memmap)


def test_an_entity_sits_on_the_first_token_of_each_whole_mention(plan):
    plan = plan()
    rows = plan.rows_at(0)
    split = plan.store.train
    expected = np.full(len(rows.ids), -1)
    for (start, end), at in zip(rows.spans, rows.starts + 1, strict=True):
        for first, last, entity in split.mentions:
            if start <= first and last <= end:
                expected[at + first - start] = split.entity_rows[entity]
    assert np.array_equal(rows.entities, expected) and expected.max() > 0
    first, last, _ = next(mention for mention in split.mentions if mention[1] - mention[0] > 1)
    assert rows.gather(split, plan.setting.tokenizer, np.array([[first, last - 1]])).entities.max() == -1


def test_dea_shows_5_percent_wrong_and_removes_15(plan):
    plan = plan()
    rows = plan.rows_at(0)
    draws = [plan.schedule.objectives["dea"].build(rows, np.random.default_rng(seed)) for seed in range(20)]
    targets = draws[0][1]
    true = rows.entities[targets.positions]
    shown = np.array([d[0].entities[targets.positions] for d in draws])
    assert (
        np.array_equal(targets.candidates[targets.labels], true) and len(true) == (rows.entities >= 0).sum()
    )
    assert [(shown == true).mean(), (shown == -1).mean()] == pytest.approx([0.8, 0.15], abs=0.01)
    assert np.array_equal(targets.groups["wrong"], (shown[0] != true) & (shown[0] >= 0))


def test_the_papers_recipe_chooses_among_a_rows_own_entities_in_rich_passages(plan):
    plan = plan("ernie-thu-paper", **{"fusion.width": None, "objectives.nsp": 0})
    rows = plan.rows_at(0)
    targets = plan.batch_at(0).targets["dea"]
    by_row = np.split(rows.entities, rows.starts[1:])
    assert min((row >= 0).sum() for row in by_row) >= 3
    for position, allowed in zip(targets.positions, targets.allowed, strict=True):
        assert set(targets.candidates[allowed]) == set(by_row[rows.starts.searchsorted(position) - 1]) - {-1}


@pytest.mark.parametrize("candidates", ["step", "sequence"])
def test_accumulation_gives_the_same_gradients(train, fused, monkeypatch, candidates):
    gradients = []
    step = torch.optim.AdamW.step

    def record(self):
        gradients.append(
            [p.grad for group in self.param_groups for p in group["params"] if p.grad is not None]
        )
        return step(self)

    monkeypatch.setattr(torch.optim.AdamW, "step", record)
    for micro_batch_tokens in (512, 128):
        settings = EXACT | {"runtime.micro_batch_tokens": micro_batch_tokens, "fusion.candidates": candidates}
        run = train(
            str(micro_batch_tokens),
            "ernie-thu",
            base=fused.model,
            corpus=fused.folder / "data",
            steps=1,
            batch_tokens=512,
            **settings,
        )
    assert run.metrics[0]["loss/dea"] > 0
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("variant", ["ernie-thu", "ernie-thu-paper"])
def test_names_alone_train_and_steps_with_no_entity_or_one_are_finite(train, write, variant):
    corpus = write("a.txt", "".join(f"a river {n}\n" for n in range(30)) + "Marie Curie\nSonghua River\n")
    names = write("names.txt", "Marie Curie\nSonghua River\n")
    small = {
        "batch_tokens": 8,
        "max_length": 8,
        "steps": 40,
        "runtime.log_every": 1,
        "fusion.min_entities": 0,
    }
    run = train(variant=variant, corpus=corpus, names=names, **small, **{"corpus.holdout": 0})
    assert all(math.isfinite(record["loss"]) for record in run.metrics)
    assert ernie_kit.load(run.model).network.entities.learned == ["Marie Curie", "Songhua River"]


def test_from_scratch_text_comes_first(plan):
    plan = plan(scratch="tiny", **{"training.steps": 10})
    assert [stage.leads for stage in plan.schedule.stages] == [{"mlm": 7}, {"mlm": 3}]
    assert plan.batch_at(6).feed.entities is None and "dea" not in plan.batch_at(6).targets
    assert len(plan.batch_at(7).targets["dea"])


def test_a_rerun_reuses_the_vectors_and_ends_with_the_same_weights(train, graph, weights, monkeypatch):
    settings = {"corpus": sample.CORPUS, "graph": graph, "save_every": 2, "fusion.transe": {"epochs": 2}}
    whole = train("whole", "ernie-thu", **settings)
    step = Loop.step
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "step", lambda self, index, *rest: step(self, index + 0 // (index - 3), *rest))
        train("stopped", "ernie-thu", **settings)
    monkeypatch.setattr(entity_sources, "train_graph", None)
    resumed = train("stopped", "ernie-thu", **settings)
    torch.testing.assert_close(weights(resumed.model), weights(whole.model), atol=0, rtol=0)


def test_any_variant_keeps_a_bases_fusion_and_linker(train, fused):
    run = train(base=fused.model, corpus=sample.CORPUS)
    before, after = (ernie_kit.load(model) for model in (fused.model, run.model))
    assert after.network.shape.fusion == before.network.shape.fusion
    assert after.network.entities.ids[: len(before.network.entities.ids)] == before.network.entities.ids
    assert after.encode("Yangtze River")[0].mentions == before.encode("Yangtze River")[0].mentions != []


def test_knowledge_that_does_not_fit_is_refused(train, fused, graph, write, tmp_path):
    Vectors(["Q1", "Q2"], np.eye(2, dtype=np.float32)).save(tmp_path / "foreign")
    other = write("other.tsv", "Marie Curie\tr\tParis\n")
    vectors = shutil.copytree(fused.folder / "vectors", tmp_path / "vectors")
    for index, (changes, message) in enumerate(
        [
            ({"corpus": sample.CORPUS}, "--graph or --names"),
            ({}, "is not linked"),
            ({"corpus": fused.folder / "data"}, "prepared with a graph"),
            ({"corpus": sample.CORPUS, "graph": other, "vectors": vectors}, "another graph"),
            ({"corpus": sample.CORPUS, "graph": graph, "vectors": tmp_path / "foreign"}, "same ids"),
            ({"corpus": sample.CORPUS, "graph": graph, "fusion.layers": ["mix"]}, "each of the model's 2"),
            (
                {"corpus": sample.CORPUS, "graph": graph, "fusion.transe": {"size": 1}},
                "options of `kg train`",
            ),
        ]
    ):
        with pytest.raises(InputError, match=message):
            train(str(index), "ernie-thu", **changes)
