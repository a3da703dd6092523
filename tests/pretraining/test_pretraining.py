import json
import math
import shutil

import pytest
import torch
import transformers

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.batches import Batch
from ernie_kit.engine.optimizer import Rates
from ernie_kit.model.pretrained import Base


def test_the_run_folder_and_its_log(train):
    run = train(steps=25, lr=3e-3)
    assert [record["step"] for record in run.metrics] == [1, 10, 20, 25]
    always = {"loss", "loss/mlm", "loss/nsp", "lr", "tokens_per_second", "data_wait", "masked/entity"}
    assert all(always <= record.keys() for record in run.metrics)
    levels = ["basic", "word", "phrase", "entity"]
    assert all(
        run.metrics[-1][f"validation/{level}"] < run.metrics[0][f"before/{level}"] - 0.05 for level in levels
    )
    assert run.recipe.training.lr > 0 and run.recipe.masking.strategy == "knowledge"
    assert [file.name for file in (run.folder / "checkpoints").iterdir()] == ["step-000000025.safetensors"]


def test_the_model_fills_masks_in_a_python_without_ernie_kit(train, python, tmp_path):
    code = """import sys
sys.modules.update(ernie_kit=None, masking=None, kg=None)
from transformers import AutoModelForMaskedLM, pipeline
model, report = AutoModelForMaskedLM.from_pretrained(sys.argv[1], output_loading_info=True)
print(len(report["missing_keys"]), len(pipeline("fill-mask", sys.argv[1])("长[MASK] river")))"""
    assert python(code, train().model, cwd=tmp_path) == "0 5\n"


def test_training_from_scratch_learns_and_needs_no_base(train):
    run = train(base=None, scratch="tiny", corpus=sample.CORPUS, names=sample.NAMES, steps=150, lr=2e-3)
    assert run.metrics[-1]["loss/mlm"] < run.metrics[0]["loss/mlm"] - 0.5
    assert transformers.AutoTokenizer.from_pretrained(run.model).tokenize("长江") == ["长", "江"]


def test_micro_batches_with_unequal_targets_give_the_whole_batchs_gradients(train, monkeypatch):
    gradients = []
    counts = []
    step = torch.optim.AdamW.step
    split = Batch.split

    def record_gradients(self):
        gradients.append([p.grad.clone() for group in self.param_groups for p in group["params"]])
        return step(self)

    def record_counts(self, parts):
        counts.append([len(part.targets["mlm"]) for part in split(self, parts)])
        return split(self, parts)

    monkeypatch.setattr(torch.optim.AdamW, "step", record_gradients)
    monkeypatch.setattr(Batch, "split", record_counts)
    exact = {"training.dropout": 0, "training.head_steps": 0, "training.validation_tokens": 0}
    exact |= {"runtime.precision": "fp32", "training.clip": 1e9}
    for micro_batch_tokens in (512, 128):
        train(
            str(micro_batch_tokens),
            steps=1,
            batch_tokens=512,
            **exact,
            **{"runtime.micro_batch_tokens": micro_batch_tokens},
        )
    assert len(counts[1]) == 1 and len(set(counts[-1])) > 1
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-4)


def test_a_step_with_no_target_has_a_finite_loss(train, write):
    corpus = write("a.txt", "a\nb\nc\n")
    run = train(corpus=corpus, batch_tokens=8, max_length=8, steps=20, **{"runtime.log_every": 1})
    losses = [record["loss"] for record in run.metrics]
    assert 0 in losses and all(map(math.isfinite, losses))


@pytest.mark.parametrize(
    ("kind", "said"), [(transformers.BertModel, "no MLM head"), (transformers.BertForMaskedLM, "at random")]
)
def test_a_missing_or_random_head_trains_first_with_the_encoder_frozen(
    train, make_base, monkeypatch, caplog, kind, said
):
    trained = []
    step = torch.optim.AdamW.step

    def record(self):
        trained.append(sum(p.grad is not None for group in self.param_groups for p in group["params"]))
        return step(self)

    monkeypatch.setattr(torch.optim.AdamW, "step", record)
    run = train(base=make_base(kind), steps=20)
    assert said in caplog.text and run.recipe.training.head_steps == 2
    assert trained[:2] == [5, 5] and min(trained[2:]) > 30


def test_a_trained_head_is_left_to_train_with_the_rest(train):
    first = train("first", steps=150, lr=5e-3)
    assert train(base=first.model).recipe.training.head_steps == 0


def test_a_head_that_was_never_trained_is_not_saved(train, make_base, weights):
    run = train(base=make_base(transformers.BertForMaskedLM), **{"objectives.nsp": 0})
    assert not [name for name in weights(run.model) if "pooler" in name or "seq_relationship" in name]
    assert "loss/nsp" not in run.metrics[0]


def test_a_non_finite_loss_stops_the_run_and_saves_nothing_bad(train, tmp_path):
    with pytest.raises(InputError, match=r"not finite at step \d+.*--lr"):
        train(lr=1e30, steps=30, save_every=1, **{"training.head_steps": 0})
    assert not (tmp_path / "run/model").exists()
    assert "NaN" not in (tmp_path / "run/metrics.jsonl").read_text()


def test_stages_change_the_level(train):
    run = train(variant="ernie-1-staged", **{"runtime.log_every": 1})
    levels = [sorted(key[7:] for key in record if key.startswith("masked/")) for record in run.metrics]
    assert levels == [["basic"]] * 2 + [["phrase", "word"]] * 2 + [["entity", "word"]] * 2


def test_recipes_are_validated_on_the_same_masks(train):
    runs = train("a", "bert", seed=1), train("b", "ernie-1", seed=2)
    first, second = (
        {k: v for k, v in run.metrics[0].items() if k.startswith("before/") and "mlm" not in k}
        for run in runs
    )
    assert first == second and "before/entity" in first


def test_a_corpus_without_knowledge_is_not_masked_in_silence(train, write, caplog):
    train(corpus=write("a.txt", "one river.\ntwo cities.\nthree ports.\n"))
    assert "Entity masking has almost nothing to hide" in caplog.text
    assert "Phrase masking has almost nothing to hide" in caplog.text
    assert "nsp objective is left out: the documents are single sentences" in caplog.text


def test_a_prepared_corpus_must_fit_the_base_and_the_names(train, write, tmp_path, base):
    learned = ernie_kit.prepare(sample.CORPUS, tmp_path / "data")
    with pytest.raises(InputError, match="another tokenizer"):
        train(corpus=learned.folder)
    with pytest.raises(InputError, match="not prepared with names"):
        train(names=write("names.txt", "Paris"))
    assert train("same", names=sample.NAMES).model.exists()
    assert train("scratch", corpus=learned.folder, base=None, scratch="tiny").model.exists()


def test_a_dry_run_writes_nothing(base, tmp_path):
    plan = ernie_kit.plan_pretraining("ernie-1-staged", sample.CORPUS, tmp_path / "run", base=base, steps=100)
    assert plan["stages"] == [{"mlm": 33}, {"mlm": 34}, {"mlm": 33}]
    assert json.loads(json.dumps(plan)) == plan and not (tmp_path / "run").exists()


def test_the_saved_config_repeats_the_run(train, tmp_path):
    run = train()
    config = shutil.copy(run.folder / "config.yaml", tmp_path)
    again = ernie_kit.pretrain("bert", None, tmp_path / "again", config=config)
    assert (again.model / "model.safetensors").read_bytes() == (run.model / "model.safetensors").read_bytes()


def test_tensorboard_gets_the_losses(train):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = train(**{"runtime.trackers": "tensorboard"})
    logged = events.EventAccumulator(str(run.folder / "logs/tensorboard")).Reload().Scalars("loss")
    assert [event.value for event in logged] == pytest.approx([record["loss"] for record in run.metrics])


def test_the_rate_rises_and_falls_and_is_never_zero():
    rates = [Rates(peak=9.0, steps=12, warmup=0.2, head_steps=2).at(step) for step in range(12)]
    assert rates == pytest.approx([1e-3, 5e-4, 4.5, 9, 8, 7, 6, 5, 4, 3, 2, 1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_gpus_fast_path_follows_the_cpus_plain_one(train):
    same = {"steps": 20, "training.dropout": 0}
    cpu = train("cpu", **same, **{"runtime.precision": "fp32"})
    gpu = train("gpu", **same, **{"runtime.device": "cuda"})
    assert [record["loss"] for record in gpu.metrics] == pytest.approx(
        [r["loss"] for r in cpu.metrics], abs=0.05
    )


def test_a_base_without_a_next_sentence_head_trains_it_only_when_asked(train, make_base):
    base = make_base(transformers.BertForMaskedLM)
    assert train("default", base=base).trained == ["mlm"]
    asked = train("asked", base=base, **{"objectives.nsp": 1})
    assert asked.trained == ["mlm", "nsp"]

    # A started run keeps the objective, although the default would now leave it out.
    shutil.rmtree(asked.model)
    assert Base(str(train("asked", base=base).model)).has_next_sentence_head
