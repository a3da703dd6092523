import numpy as np
import pytest
import torch
import transformers

import ernie_kit
from ernie_kit import InputError

TEXTS = ["Boats go down the Yangtze River.", "", "哈尔滨是黑龙江的省会。", "no names"]


@pytest.fixture(scope="module")
def model(fused):
    return ernie_kit.load(fused.model, device="cpu")


def test_raw_text_is_linked_and_encoded_whatever_else_is_in_the_batch(model):
    together = model.encode(TEXTS)
    assert together[0].mentions[0].entity == "Yangtze River" and not together[3].mentions
    for text, encoded in zip(TEXTS, together, strict=True):
        [alone] = model.encode(text)
        assert encoded.states.shape == (len(encoded.tokens), 32)
        assert encoded.entity_states.shape == (len(encoded.mentions), 12)
        np.testing.assert_allclose(encoded.states, alone.states, atol=1e-5)
        np.testing.assert_allclose(encoded.entity_states, alone.entity_states, atol=1e-5)
    np.testing.assert_allclose(model.embed(TEXTS)[2], together[2].states.mean(0), atol=1e-5)
    assert model.embed([]).shape == (0, 32)


def test_a_long_text_is_read_whole_and_no_window_cuts_a_mention(model):
    text = "So the Yangtze River came. " * 300
    [encoded] = model.encode(text)
    [read] = model.featurizer.read([text])
    assert len(encoded.states) == len(read) > 1024 and len(encoded.entity_states) == 300
    inside = {token for m in read.mentions for token in range(*read.token_span(m.start, m.end))[1:]}
    for room, overlap in ((17, 0), (17, 8), (30, 29)):
        windows = read.windows(room, overlap)
        assert {token for w in windows for token in range(w.start, w.stop)} == set(range(len(read)))
        assert all(w.stop - w.start <= room and not {w.start, w.stop} & inside for w in windows)


def test_fill_mask_equals_the_transformers_pipeline_on_a_plain_model(base):
    text = "the [MASK] is long"
    [ours] = ernie_kit.load(base).fill_mask(text)
    theirs = transformers.pipeline("fill-mask", str(base))(text)
    assert [guess.probability for guess in ours] == pytest.approx([one["score"] for one in theirs], abs=1e-6)
    with pytest.raises(InputError, match="no trained entity head"):
        ernie_kit.load(base).predict_entities("a", 0, 1)


def test_a_spans_entities_are_predicted_without_its_own_link(model, monkeypatch):
    feeds = []
    model.network.encoder.register_forward_pre_hook(lambda _, inputs: feeds.append(inputs[0]))
    guesses = model.predict_entities("Yangtze River and Yangtze River", 0, 13, top_k=1000)
    assert {guess.answer for guess in guesses} == set(model.network.entities.ids)
    assert sum(guess.probability for guess in guesses) == pytest.approx(1, abs=1e-4)
    assert feeds[0].entities[1] == -1 and (feeds[0].entities >= 0).sum() == 1


def test_automodel_gives_the_same_states_and_saves_whole(model, fused, tmp_path):
    transformers.AutoModel.from_pretrained(fused.model).save_pretrained(tmp_path)
    inputs = model.inputs(TEXTS)
    states = transformers.AutoModel.from_pretrained(tmp_path)(**inputs).last_hidden_state.detach()
    for row, encoded in zip(states, model.encode(TEXTS), strict=True):
        np.testing.assert_allclose(row[1 : len(encoded.states) + 1], encoded.states, atol=1e-5)
    masked = transformers.AutoModelForMaskedLM.from_pretrained(fused.model)
    masked(**inputs, labels=inputs["input_ids"]).loss.backward()
    assert (tmp_path / "linker").exists() and masked.get_input_embeddings().weight.grad.any()
    assert not torch.allclose(masked(**inputs).logits, masked(**inputs | {"entity_ids": None}).logits)


def test_without_the_import_it_fails_with_a_message_and_never_loads_as_bert(fused, python):
    code = """
import sys, transformers
for kind in (transformers.AutoModel, transformers.BertModel):
    try:
        kind.from_pretrained(sys.argv[1])
    except Exception as error:
        print("ernie-kit" in str(error))
import ernie_kit
print(type(transformers.AutoModel.from_pretrained(sys.argv[1])).__name__)
"""
    assert python(code, fused.model).split() == ["True", "True", "ErnieKitModel"]
    first = (
        "import sys, ernie_kit; assert 'transformers' not in sys.modules; from transformers import AutoModel"
    )
    assert "Kit" in python(f"{first}; print(type(AutoModel.from_pretrained(sys.argv[1])))", fused.model)
