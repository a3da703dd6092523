from dataclasses import replace

import pytest

from ernie_kit.config import RuntimeConfig
from ernie_kit.engine.hardware import Hardware
from ernie_kit.engine.step import Gradients
from ernie_kit.pretraining.dry_run import make_plan
from ernie_kit.pretraining.validation import validate


@pytest.mark.parametrize("examples", [None, 3])
def test_training_and_validation_divide_a_loss_by_the_same_count(store, base, tmp_path, examples):
    options = {"base": base, "batch_tokens": 256, "max_length": 64}
    plan = make_plan("bert", store.folder, tmp_path / "run", tmp_path / "data", None, None, options)
    network = plan.network(tmp_path)[0].eval()
    hardware = Hardware.choose(RuntimeConfig(device="cpu", precision="fp32"))
    batch = plan.batch_at(0)
    batch = replace(batch, targets={"mlm": replace(batch.targets["mlm"], examples=examples)})
    trained = Gradients(network, hardware, {"mlm": 1.0}, 128)(batch)["loss/mlm"].item()
    assert validate(network, {"mlm": batch}, hardware, 128)["validation/mlm"] == pytest.approx(trained)
