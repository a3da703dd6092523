import json
from collections import Counter

import pytest
import safetensors.torch
import torch
import transformers

import ernie_kit
from ernie_kit import InputError
from ernie_kit.engine.loop import Loop
from ernie_kit.model.pretrained import Base
from ernie_kit.pretraining.dry_run import make_plan

FOUR = {f"objectives.{name}": 0 for name in ("distance", "discourse", "weak-relevance")}
NAMES = ["mlm", "capitalization", "token-document", "reordering"]
PLUGIN = "word_boundaries:WordBoundaries"


@pytest.fixture
def plan(store, base, tmp_path):
    def plan(variant="ernie-2", steps=20, **overrides):
        options = {"base": base, "steps": steps, "batch_tokens": 256, "max_length": 128}
        return make_plan(variant, store.folder, tmp_path, tmp_path, None, FOUR | overrides, options)

    return plan


@pytest.fixture
def learn(train):
    return lambda out="run", **changes: train(
        out, "ernie-2", **{"steps": 20, "max_length": 128, **FOUR} | changes
    )


def steps_of(plan):
    return [(plan.batch_at(step).feed.task, tuple(plan.batch_at(step).targets)) for step in range(plan.steps)]


def test_the_lead_sets_the_task_and_introduced_token_tasks_share_its_pass(plan):
    steps = steps_of(plan())
    assert Counter(task for task, _ in steps) == dict.fromkeys(range(4), 5)
    assert all(team[0] == NAMES[task] for task, team in steps)
    assert {team for _, team in steps[:2]} == {("mlm",)}
    assert all(set(team) == set(NAMES[:2]) for _, team in steps[2:6])
    assert all(set(team) - {"reordering"} == set(NAMES[:3]) for _, team in steps[6:])


def test_the_baselines_have_the_same_budgets(plan):
    assert steps_of(plan(**{"schedule.kind": "sequential"})) == [
        (n, (NAMES[n],)) for n in range(4) for _ in range(5)
    ]
    assert [stage.leads for stage in plan(**{"schedule.kind": "multitask"}).schedule.stages] == [
        dict.fromkeys(NAMES, 5)
    ]


def test_written_stages_are_kept_and_scale_to_the_steps(plan):
    written = [{"steps": {"mlm": 4}}, {"steps": {"reordering": 5, "mlm": 1}, "strategy": "word"}]
    stages = plan(steps=None, stages=written).schedule.stages
    assert [stage.leads for stage in stages] == [stage["steps"] for stage in written]
    assert list(stages[1].teams["reordering"]) == ["reordering", "mlm"] and stages[1].strategy == "word"
    assert plan(steps=30, stages=written).schedule.stages[1].leads == {"reordering": 15, "mlm": 3}


def test_dialogues_alternate_with_ernie_1s_own_steps(plan, write):
    talks = write("talks.jsonl", [[f"a {n}", f"b {n}", "c"] for n in range(20)])
    [stage] = plan("ernie-1", 100, **{"tasks.dialogues": str(talks)}).schedule.stages
    assert stage.leads == {"mlm": 84, "dialogue": 16}
    assert [list(team) for team in stage.teams.values()] == [["mlm", "nsp"], ["dialogue", "mlm"]]


def test_new_task_and_segment_embeddings_change_no_output_at_first(plan, base, feed, tmp_path):
    feed = feed(range(5, 11), [6], [0, 0, 0, 1, 1, 1], task=3)
    before = Base(str(base)).load()[0]
    after = plan().network(tmp_path)[0]
    torch.testing.assert_close(after.eval().encoder(feed).tokens, before.eval().encoder(feed).tokens)


def test_every_task_is_validated_at_every_stages_end_and_the_model_is_stock_ernie(learn, feed):
    run = learn(lr=1e-2)
    table = json.loads(run.forgetting_file.read_text())
    assert table["steps"] == [2, 6, 12, 20] and list(table["tasks"]) == NAMES
    assert (
        table["tasks"]["mlm"]["accuracy"][1] == next(r for r in run.metrics if r["step"] == 6)["accuracy/mlm"]
    )
    assert "Forgotten" in run.describe()

    theirs, report = transformers.ErnieForMaskedLM.from_pretrained(run.model, output_loading_info=True)
    assert (
        not report["missing_keys"]
        and type(transformers.AutoModel.from_pretrained(run.model)) is transformers.ErnieModel
    )
    ours = Base(str(run.model)).load()[0].eval()
    ids = torch.arange(5, 11)
    segments = torch.tensor([0, 0, 1, 1, 2, 2])
    outputs = [
        ours.predict_tokens(ours.encoder(feed(ids, [6], segments, task=task)).tokens) for task in (0, 3)
    ]
    for task, output in zip((0, 3), outputs, strict=True):
        expected = theirs(
            ids[None], token_type_ids=segments[None], task_type_ids=torch.full((1, 6), task)
        ).logits
        torch.testing.assert_close(output, expected[0], atol=1e-4, rtol=0)
    assert not torch.allclose(*outputs, atol=1e-3)


def test_resuming_is_exact_inside_a_stage_and_at_its_boundary(learn, weights, monkeypatch):
    whole = learn("whole")
    step = Loop.step
    for stop in (4, 6, 13):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(
                Loop, "step", lambda self, n, *rest, stop=stop: step(self, n + 0 // (n - stop), *rest)
            )
            learn("stopped", save_every=2)
    resumed = learn("stopped")
    torch.testing.assert_close(weights(resumed.model), weights(whole.model), atol=0, rtol=0)
    assert resumed.forgetting_file.read_text() == whole.forgetting_file.read_text()


def test_a_finished_run_takes_a_plugins_task_and_keeps_its_heads(learn, tmp_path, monkeypatch):
    first = learn()
    monkeypatch.chdir(tmp_path.parent)
    settings = {"from_run": first.folder, "steps": 20}
    settings["overrides"] = {f"objectives.{PLUGIN}": 1, "training.head_steps": 0, "runtime.device": "cpu"}
    plan = ernie_kit.plan_pretraining("ernie-2", None, tmp_path / "next", **settings)
    assert plan["stages"] == [dict.fromkeys(NAMES, 2) | {PLUGIN: 12}]
    second = ernie_kit.pretrain("ernie-2", None, tmp_path / "next", lr=0, **settings)
    heads = [safetensors.torch.load_file(run.model / "heads.safetensors") for run in (first, second)]
    assert heads[0].keys() < heads[1].keys() and all(torch.equal(heads[0][n], heads[1][n]) for n in heads[0])
    assert Base(str(second.model)).shape.task_names == (*NAMES, PLUGIN)

    assert json.loads(second.forgetting_file.read_text())["steps"] == [0, 20]

    with pytest.raises(InputError, match="has learned all"):
        ernie_kit.pretrain("ernie-2", None, tmp_path / "same", from_run=first.folder)
    with pytest.raises(InputError, match="runs the code"):
        ernie_kit.pretrain("ernie-2", None, tmp_path / "third", from_run=second.folder)


def test_a_chain_of_runs_remembers_every_task_and_head_and_may_change_its_variant(train, write, tmp_path):
    first = train(variant="bert")
    talks = write("talks.jsonl", [[f"a {n}", f"b {n}", "c"] for n in range(20)])

    def go_on(earlier, out, **keys):
        return ernie_kit.pretrain(
            "ernie-2", None, tmp_path / out, from_run=earlier.folder, steps=30, overrides=keys
        )

    second = go_on(first, "second", **FOUR)
    assert second.recipe.masking.strategy == "knowledge" and Base(str(second.model)).shape.use_task_id
    third = go_on(second, "third", stages=[{"steps": {"dialogue": 1}}], **{"tasks.dialogues": talks})
    assert third.trained == ["mlm", "nsp", *NAMES[1:], "dialogue"]
    assert Base(str(third.model)).heads.keys() > Base(str(second.model)).heads.keys()
    assert (
        len(
            json.loads(go_on(third, "fourth", **{f"objectives.{PLUGIN}": 1}).forgetting_file.read_text())[
                "stages"
            ]
        )
        == 1
    )
