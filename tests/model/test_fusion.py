import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from padded_ernie import PaddedErnie, released_weights
from torch.nn.utils.rnn import pad_sequence

import ernie_kit
from ernie_kit import InputError
from ernie_kit.model.entity_table import Entities, EntityTable
from ernie_kit.model.families import BERT
from ernie_kit.model.network import Network
from ernie_kit.model.pretrained import Base
from ernie_kit.model.shape import Fusion, Shape
from kg.embedding.vectors import Vectors

LENGTHS = [9, 40, 5, 2]
RELEASED = ["sim", "mix", "norm", "norm"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
]


@pytest.fixture(scope="module")
def vectors():
    return Vectors(
        [f"Q{n}" for n in range(30)], np.random.default_rng(0).normal(size=(30, 100)).astype(np.float32)
    )


@pytest.fixture
def release(tmp_path, tokenizer, vectors):
    """Writes a folder in the released form, and gives it with its plain model."""

    def release(layer_types=RELEASED, listed=None, dtype=torch.float32):
        torch.manual_seed(0)
        weights = released_weights(layer_types, 32, 48, len(tokenizer.vocabulary))
        folder = tmp_path / "ernie_base"
        folder.mkdir()
        config = {"vocab_size": len(tokenizer.vocabulary), "hidden_size": 32, "intermediate_size": 48}
        config |= {"num_hidden_layers": len(layer_types), "num_attention_heads": 2}
        fusion = {"fusion": {"layers": layer_types, "width": 100, "heads": 4}}
        config |= fusion if "paper" in layer_types else {"layer_types": listed or layer_types}
        (folder / "ernie_config.json").write_text(json.dumps(config))
        (folder / "vocab.txt").write_text("\n".join(tokenizer.vocabulary) + "\n", "utf-8")
        stored = {
            name.replace("weight", "gamma").replace("bias", "beta")
            if "LayerNorm" in name
            else name: tensor.to(dtype)
            for name, tensor in weights.items()
        }
        stored["cls.predictions.decoder.weight"] = stored["bert.embeddings.word_embeddings.weight"]
        torch.save(stored, folder / "pytorch_model.bin")
        (tmp_path / "kg_embed").mkdir()
        vectors.save_tsinghua(tmp_path / "kg_embed")
        (tmp_path / "kg_embed/entity_map.txt").write_text("Marie Curie\tQ1\nSonghua River\tQ2\n")
        weights = {name: tensor.to(dtype).float().requires_grad_() for name, tensor in weights.items()}
        return folder, PaddedErnie(weights, layer_types, heads=2)

    return release


def plain_states(plain, vectors, feed):
    def padded(values):
        return pad_sequence(torch.as_tensor(values).split(feed.lengths.tolist()), batch_first=True)

    linked = padded(feed.entities >= 0).float()
    filled = padded(np.ones(len(feed), bool))
    entities = padded(vectors.table[feed.entities]) * linked[..., None]
    return *plain.encode(padded(feed.ids), padded(feed.segments), filled.float(), entities, linked), filled


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layer_types", [RELEASED, ["mix", "norm", "sim"], ["sim", "paper", "paper"]])
@pytest.mark.parametrize("linked", [[], [12], [1, 4, 5, 10, 20, 21, 30, 47, 51]])
def test_outputs_and_gradients_equal_the_padded_transcription(
    release, vectors, feed, layer_types, linked, device
):
    folder, plain = release(layer_types)
    network, lacking = Base(str(folder)).load(entities=Entities(vectors))
    rng = np.random.default_rng(0)
    entities = np.full(sum(LENGTHS), -1)
    entities[linked] = rng.integers(30, size=len(linked))
    feed = feed(
        rng.integers(5, 500, len(entities)), LENGTHS, rng.integers(2, size=len(entities)), entities=entities
    )
    wanted = torch.tensor([0, 9, 49, 54, 1, 12, 13, 47])

    tokens, slots, filled = plain_states(plain, vectors, feed)
    words, candidates, sentences = plain.logits(tokens, torch.tensor(vectors.table))
    expected = words[filled][wanted], candidates[filled][wanted], sentences
    states = network.to(device).eval().encoder(feed, wanted.to(device)).tokens
    ours = (
        network.predict_tokens(states)[:, : words.shape[-1]].cpu(),
        network.predict_entities(states, np.arange(30)).cpu(),
        network.predict_next_sentence(states[:4]).cpu(),
    )
    for logits in (expected, ours):
        sum(part.sin().mean() for part in logits).backward()

    def close(ours, theirs):
        torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3, check_device=False)

    close(ours, expected)
    whole = network.encoder(feed)
    close(whole.tokens, tokens[filled])
    if whole.slots:
        close(whole.slots.states, slots[filled][whole.slots.positions.cpu()])

    def gradients(parameters):
        return {
            name: torch.zeros_like(p) if p.grad is None else p.grad for name, p in parameters if p.numel()
        }

    close(BERT.to_checkpoint(gradients(network.named_parameters())), gradients(plain.weights.items()))
    assert not lacking


def test_the_released_layout_has_the_papers_size():
    fusion = Fusion.lay_out("released", 12, 100)
    assert fusion == Fusion(("sim",) * 5 + ("mix",) + ("norm",) * 6, 100, 4)
    assert Fusion.lay_out("paper", 12, 100).layers == ("sim",) * 6 + ("paper",) * 6
    network = Network(replace(Shape.named("base", 30522), fusion=fusion))
    assert (
        sum(p.numel() for part in (network.encoder, network.pooler) for p in part.parameters()) == 114_050_244
    )


@pytest.mark.parametrize(("depth", "width"), [(1, 7), (2, 50), (3, 256)])
def test_adding_fusion_to_any_base_changes_no_output(make_base, feed, depth, width):
    network = Base(str(make_base(num_hidden_layers=depth))).load()[0].eval()
    entities = replace(Entities.none(width), learned=["a", "b"])
    shape = replace(network.shape, fusion=Fusion.lay_out("released", depth, width))
    feed = feed(range(5, 15), [6, 4], entities=np.array([-1, 0, -1, 1, -1, -1, -1, 1, -1, -1]))
    fused = network.grown(shape, entities, seed=0).eval()
    torch.testing.assert_close(fused.encoder(feed).tokens, network.encoder(feed).tokens, atol=1e-6, rtol=0)


def test_a_deep_row_with_no_entity_has_finite_gradients_once_fusion_opens(make_base, feed):
    network = Base(str(make_base(num_hidden_layers=12))).load()[0]
    fused = network.grown(replace(network.shape, fusion=Fusion.lay_out("released", 12, 100)), None, seed=0)
    for layer in fused.encoder.layers[5:]:
        layer.entity_up.weight.data.normal_(0, 1e-4)
    fused.encoder(feed(range(5, 15), [10])).tokens.sin().sum().backward()
    assert max(p.grad.abs().max() for p in fused.parameters() if p.grad is not None) < 1e4


def test_vectors_reach_the_model_at_one_scale_whatever_trained_them(vectors):
    tables = [
        EntityTable(Entities.standardised(replace(vectors, table=table)))(np.arange(-1, 30))
        for table in (vectors.table, 300 * vectors.table + 7)
    ]
    torch.testing.assert_close(*tables)
    assert not tables[0][0].any() and tables[0][1:].square().mean() == pytest.approx(1)
    with pytest.raises(InputError, match="not finite"):
        Entities.standardised(replace(vectors, table=vectors.table * np.nan))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_released_checkpoint_imports_and_reads_raw_text(release, vectors, tmp_path, dtype):
    folder, plain = release(["sim", "mix", "norm", "sim"], listed=["sim", "mix", "norm"], dtype=dtype)
    out = ernie_kit.import_model(folder, tmp_path / "kg_embed", tmp_path / "model")
    shutil.rmtree(folder)
    model = ernie_kit.load(out, device="cpu")
    text = "Then Marie Curie saw the Songhua River."
    [encoded] = model.encode([text])
    [read] = model.featurizer.read([text])
    assert [mention.entity for mention in encoded.mentions] == ["Q1", "Q2"]
    feed = model.featurizer.feed([model.featurizer.row(read.tokens)])
    tokens, slots, _ = plain_states(plain, vectors, feed)
    np.testing.assert_allclose(encoded.states, tokens[0, 1:-1].detach(), atol=1e-4)
    np.testing.assert_allclose(encoded.entity_states, slots[0, feed.entities >= 0].detach(), atol=1e-4)
    with pytest.raises(InputError, match="exists already"):
        ernie_kit.import_model(out, tmp_path / "kg_embed", out)


def test_a_config_that_leaves_out_fusing_layers_is_refused(release, tmp_path):
    folder, _ = release(listed=["sim", "mix", "mix", "norm"])
    with pytest.raises(InputError, match="layer_types leave out"):
        ernie_kit.import_model(folder, tmp_path / "kg_embed", tmp_path / "model")
    with pytest.raises(InputError, match="ernie-kit import"):
        ernie_kit.load(folder)
