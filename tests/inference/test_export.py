import numpy as np
import onnxruntime
import pytest
import torch

import ernie_kit
from ernie_kit import InputError, sample

TEXTS = ["Boats go down the Yangtze River to Shanghai and the East China Sea.", "长江", "a"]


def run(file, inputs):
    return onnxruntime.InferenceSession(file).run(
        None, {name: tensor.numpy() for name, tensor in inputs.items()}
    )[0]


def test_a_fine_tuned_knowledge_model_gives_equal_outputs_at_any_size(tune, fused, tmp_path):
    folder = tune("classify", model=fused.model).model
    written = ernie_kit.export(folder, tmp_path / "out")
    model = ernie_kit.load(folder, device="cpu")
    assert written["inputs"] == ["input_ids", "attention_mask", "token_type_ids", "entity_ids"]
    for texts in (TEXTS, TEXTS[2:]):
        chances = torch.tensor(run(tmp_path / "out/model.onnx", model.inputs(texts))).softmax(-1)
        np.testing.assert_allclose(
            chances.amax(-1), [own["score"] for own in model.predict(texts)], atol=1e-5
        )
    with pytest.raises(InputError, match="exists already"):
        ernie_kit.export(folder, tmp_path / "out")


def test_the_task_embedding_and_relative_positions_are_built_in(base, tmp_path, feed):
    settings = {
        "base": base,
        "steps": 10,
        "batch_tokens": 128,
        "lr": 1e-2,
        "overrides": {"model.relative_positions": True},
    }
    folder = ernie_kit.pretrain("ernie-2", sample.CORPUS, tmp_path / "run", **settings).model
    model = ernie_kit.load(folder, device="cpu")
    ernie_kit.export(folder, tmp_path / "a.onnx", task="reordering")
    inputs = model.inputs(TEXTS[:1])
    task = model.network.shape.task_names.index("reordering")
    [ids] = inputs["input_ids"]
    expected, other = (model.network(feed(ids, [len(ids)], task=own)).tokens.detach() for own in (task, 0))
    np.testing.assert_allclose(run(tmp_path / "a.onnx", inputs)[0], expected, atol=1e-4)
    assert not torch.allclose(expected, other, atol=1e-3)
