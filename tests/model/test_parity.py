"""The flat encoder against `transformers`' padded one, in float32."""

from itertools import chain

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from ernie_kit import InputError
from ernie_kit.model.families import FAMILIES
from ernie_kit.model.feed import Feed
from ernie_kit.model.pretrained import Base, save_pretrained

LENGTHS = [9, 9, 1, 23, 5]
ERNIE = {"hidden_act": "relu", "max_position_embeddings": 513, "layer_norm_eps": 1e-5, "vocab_size": 1000}
KINDS = {
    "bert": (transformers.BertForPreTraining, {}),
    "untied": (transformers.BertForPreTraining, {"tie_word_embeddings": False, "hidden_act": "gelu_new"}),
    "ernie-1": (transformers.ErnieForPreTraining, ERNIE),
    "ernie-3": (transformers.ErnieForPreTraining, {"use_task_id": True, "type_vocab_size": 4}),
}


def assert_parity(network, theirs, rows=None):
    """Logits, loss and every gradient, with the heads on some tokens only. By default, on random rows."""
    torch.manual_seed(0)
    rows = rows or {
        "input_ids": [torch.randint(5, 500, (length,)).tolist() for length in LENGTHS],
        "token_type_ids": [torch.randint(2, (length,)).tolist() for length in LENGTHS],
    }
    lengths = list(map(len, rows["input_ids"]))
    ids, segments = (torch.tensor(list(chain(*rows[key]))) for key in ("input_ids", "token_type_ids"))
    sentence_labels = torch.randint(2, (len(lengths),))
    hidden = torch.rand(len(ids)) < 0.3
    starts = torch.tensor([0, *lengths[:-1]]).cumsum(0)

    def padded(values, fill=0):
        return pad_sequence(values.split(lengths), batch_first=True, padding_value=fill)

    mask = padded(torch.ones_like(ids))
    expected = theirs.eval()(
        input_ids=padded(ids),
        attention_mask=mask,
        token_type_ids=padded(segments),
        labels=padded(ids.masked_fill(~hidden, -100), -100),
        next_sentence_label=sentence_labels,
        output_hidden_states=True,
    )
    expected.loss.backward()

    network.eval()
    feed = Feed(ids.numpy(), segments.numpy(), np.array(lengths))
    states = network.encoder(feed, torch.cat([starts, hidden.nonzero()[:, 0]])).tokens
    sentences = network.predict_next_sentence(states[:5])
    tokens = network.predict_tokens(states[5:])
    loss = functional.cross_entropy(tokens, ids[hidden]) + functional.cross_entropy(
        sentences, sentence_labels
    )
    loss.backward()

    def close(ours, theirs):
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)

    close(network.encoder(feed).tokens, expected.hidden_states[-1][mask.bool()])
    close(tokens, expected.prediction_logits[mask.bool()][hidden])
    close(sentences, expected.seq_relationship_logits)
    close(loss, expected.loss)
    family = FAMILIES[network.shape.model_type]
    ours = family.to_checkpoint({name: p.grad for name, p in network.named_parameters()})
    gradients = {
        name.replace("decoder.bias", "bias"): p.grad
        for name, p in theirs.named_parameters()
        if p.grad is not None
    }
    close(ours, gradients)


@pytest.mark.parametrize("name", KINDS)
def test_outputs_and_gradients_equal_transformers_before_and_after_a_save(make_base, tmp_path, name):
    kind, changes = KINDS[name]
    folder = make_base(kind, **changes)
    network, lacking = Base(str(folder)).load()
    assert lacking == []
    assert_parity(network, kind.from_pretrained(folder))

    network.zero_grad()
    save_pretrained(network, tmp_path)
    saved, report = transformers.AutoModelForPreTraining.from_pretrained(tmp_path, output_loading_info=True)
    assert type(saved) is kind and not any(report.values())
    assert_parity(network, saved)


@pytest.mark.parametrize("name", ["google-bert/bert-base-chinese", "google-bert/bert-base-uncased"])
def test_real_weights(data, name, texts):
    own = texts["uncased" in name :: 2]
    rows = transformers.AutoTokenizer.from_pretrained(name)(own[:5], own[5:10])
    assert_parity(Base(name).load()[0], transformers.BertForPreTraining.from_pretrained(name), rows)


def test_a_paddle_conversion_loads(make_base):
    """Those are pickles, with gamma and beta, and neither a decoder nor a next-sentence head."""
    folder = make_base(transformers.ErnieForMaskedLM, **ERNIE)
    expected, _ = Base(str(folder)).load()
    tensors = safetensors.torch.load_file(folder / "model.safetensors")
    old = {
        k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v
        for k, v in tensors.items()
    }
    torch.save(old, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    network, lacking = Base(str(folder)).load()
    assert lacking == ["next_sentence_head", "pooler"]
    torch.testing.assert_close(network.state_dict(), expected.state_dict(), atol=0, rtol=0)


def test_a_bare_encoder_lacks_the_heads(make_base):
    assert Base(str(make_base(transformers.BertModel))).load()[1] == ["next_sentence_head", "token_head"]


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        (transformers.GPT2LMHeadModel, {}, "is a gpt2 model, which is a decoder"),
        (transformers.BertModel, {"position_embedding_type": "relative_key"}, "relative positions"),
        (transformers.BertModel, {"hidden_act": "mish"}, "mish"),
    ],
)
def test_an_unsupported_base_is_refused(make_base, kind, changes, message):
    with pytest.raises(InputError, match=message):
        Base(str(make_base(kind, **changes))).load()


def test_weights_that_do_not_fit_the_config_are_refused(make_base):
    folder = make_base()
    config = (folder / "config.json").read_text()
    for old, new, message in [
        ('layers": 2', 'layers": 3', "no tensor encoder.layer.2"),
        (": 48", ": 64", "config says"),
    ]:
        (folder / "config.json").write_text(config.replace(old, new))
        with pytest.raises(InputError, match=message):
            Base(str(folder)).load()
