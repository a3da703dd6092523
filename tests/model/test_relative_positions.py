import json
import math
from dataclasses import replace

import pytest
import safetensors.torch
import torch
import transformers

import ernie_kit
from ernie_kit import sample
from ernie_kit.model.attention import PackedAttention, grouped_attention, padded_attention
from ernie_kit.model.pretrained import Base

LENGTHS = [150, 150, 3, 70]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def by_the_formula(qkv, reach=64):
    query, key, value = qkv.unbind(1)
    size = query.shape[-1]
    places = torch.arange(len(qkv))
    waves = [
        [(math.sin, math.cos)[k % 2](p / 10000 ** (k // 2 * 2 / size)) for k in range(size)]
        for p in range(129)
    ]
    table = torch.tensor(waves).to(qkv)[(places - places[:, None]).clamp(-reach, reach) + reach]
    weights = (torch.einsum("ihd,ijhd->hij", query, key + table[:, :, None]) / size**0.5).softmax(-1)
    return torch.einsum("hij,ijhd->ihd", weights, value + table[:, :, None])


@pytest.mark.parametrize(
    ("kernel", "device"),
    [
        (grouped_attention, "cpu"),
        (padded_attention, "cpu"),
        pytest.param(padded_attention, "cuda", marks=needs_cuda),
    ],
)
def test_values_and_gradients_equal_the_formula(kernel, device):
    torch.manual_seed(0)
    qkv = torch.randn(sum(LENGTHS), 3, 2, 8, device=device, requires_grad=True)
    ours = kernel(qkv, PackedAttention(LENGTHS, qkv.device, reach=64), 0.0)
    expected = torch.cat([by_the_formula(part) for part in qkv.split(LENGTHS)])
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(output, qkv, direction) for output in (ours, expected)]
    torch.testing.assert_close((ours, gradients[0]), (expected, gradients[1]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("prefix", "file", "keys"),
    [
        ("bert", "bert_config.json", {"use_relative_position": True}),
        ("nezha", "config.json", {"model_type": "nezha"}),
    ],
)
def test_both_pytorch_namings_load_and_run_at_2048_tokens(make_base, feed, prefix, file, keys):
    folder = make_base()
    plain = Base(str(folder)).load()[0]
    config = json.loads((folder / "config.json").read_text())
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    tensors = {
        name.replace("bert.", f"{prefix}."): t.clone()
        for name, t in tensors.items()
        if "position" not in name
    }
    tensors[f"{prefix}.encoder.layer.0.attention.self.relative_positions_encoding.positions_encoding"] = (
        torch.ones(1)
    )
    for name in ("config.json", "model.safetensors"):
        (folder / name).unlink()
    (folder / file).write_text(json.dumps({key: config[key] for key in config if key != "model_type"} | keys))
    torch.save(tensors, folder / "pytorch_model.bin")

    network = Base(str(folder)).load()[0]
    expected = plain.grown(replace(plain.shape, relative_reach=64), None, 0)
    long = feed(torch.randint(5, 500, (2048,)), [2048])
    states = network.eval().encoder(long).tokens
    torch.testing.assert_close(states, expected.eval().encoder(long).tokens)
    states.sum().backward()
    assert ernie_kit.load(folder).embed("长江").shape == (1, 32)


@pytest.mark.parametrize(
    ("variant", "scratch"), [("wobert", None), ("wonezha", None), ("wonezha", "tiny"), ("all-in-one", None)]
)
def test_word_level_recipes_train_and_load_through_the_auto_classes(base, graph, tmp_path, variant, scratch):
    options = {"base": None if scratch else base, "scratch": scratch, "steps": 14, "batch_tokens": 700}
    options |= (
        {"graph": graph} if variant == "all-in-one" else {"max_length": 600 if variant == "wonezha" else 64}
    )
    run = ernie_kit.pretrain(variant, sample.CORPUS, tmp_path, overrides={"corpus.words": 300}, **options)
    text = "哈尔滨是黑龙江的省会。"
    ours = ernie_kit.load(run.model, device="cpu")
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.model)
    inputs = ours.inputs([text])
    assert "省会" in tokenizer.tokenize(text) and tokenizer(text).input_ids == inputs["input_ids"][0].tolist()
    states = transformers.AutoModel.from_pretrained(run.model)(**inputs).last_hidden_state[0, 1:-1]
    torch.testing.assert_close(states, torch.tensor(ours.encode(text)[0].states), atol=1e-4, rtol=0)
    assert bool(ours.network.shape.relative_reach) == (variant == "wonezha")
    if variant == "all-in-one":
        assert {"loss/dea", "loss/token-document", "masked/entity"} <= run.metrics[-1].keys()
        assert "reordering" in ours.network.shape.task_names
