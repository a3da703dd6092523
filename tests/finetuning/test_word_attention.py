from importlib.metadata import entry_points
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
import transformers
from looped_word_attention import looped

import ernie_kit
from ernie_kit import InputError
from ernie_kit.model.featurizer import WORDS, Featurizer
from ernie_kit.model.shape import Shape
from ernie_kit.model.word_attention import WordAttention
from ernie_kit.text import word_sources
from ernie_kit.text.word_sources import load_segmenter

TEXTS = ["哈尔滨是黑龙江的省会, Heilongjiang 2024年iPhone15。" * 3, "長江很長😀", "", "Marie Curie", "黄河"]
SEGMENTERS = ["jieba", "random", "thulac"]


@pytest.mark.parametrize("device", ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
@pytest.mark.parametrize("asking", ["all", "first", "some"])
def test_values_and_gradients_equal_the_loop_over_words(tokenizer, asking, device):
    reader = Featurizer(tokenizer, segmenters=["jieba", "random", "jieba"])
    feed = reader.feed([reader.row(text.tokens) for text in reader.read(TEXTS)])
    torch.manual_seed(0)
    layer = WordAttention(Shape.named("tiny", 1), 3).double().to(device)
    for parameter in layer.parameters():
        parameter.data.add_(torch.randn_like(parameter), alpha=0.1)
    states = torch.randn(len(feed), 128, dtype=torch.float64, device=device, requires_grad=True)
    wanted = {"all": np.arange(len(feed)), "first": feed.starts, "some": np.array([3, 4, len(feed) - 1])}[
        asking
    ]
    outputs = layer(states, feed, wanted), looped(layer, states, feed)[wanted]
    direction = torch.randn_like(outputs[0])
    gradients = [torch.autograd.grad(output, [states, *layer.parameters()], direction) for output in outputs]
    torch.testing.assert_close((outputs[0], gradients[0]), (outputs[1], gradients[1]))


def test_words_are_aligned_by_offsets_whatever_else_is_in_the_batch(tokenizer, monkeypatch):
    reader = Featurizer(tokenizer, segmenters=SEGMENTERS)
    together = reader.read(TEXTS)
    assert all(np.array_equal(text.tokens, reader.read([text.text])[0].tokens) for text in together)
    text = together[0]
    starts = [text.offsets[text.tokens[:, WORDS] >> bit & 1 > 0, 0].tolist() for bit in range(3)]
    assert starts[0][:9] == [0, 3, 4, 7, 8, 10, 12, 25, 29] and starts[1] != starts[0]
    assert set(together[3].tokens[:, WORDS]) == {0, 7}
    monkeypatch.setattr(word_sources, "PART", 10)
    assert np.array_equal(
        Featurizer(tokenizer, segmenters=SEGMENTERS[:2]).read(TEXTS)[0].tokens[:, WORDS],
        text.tokens[:, WORDS] & 3,
    )


@pytest.mark.parametrize("name", sorted(entry_points(group="ernie_kit.segmenters").names))
def test_every_segmenters_words_join_back_into_the_text(name):
    text = " 北京西山森林公园 這間酒店𠮷〇 一 "
    words = load_segmenter(name).cut(text)
    assert "".join(words) == text and all(words) and max(map(len, words)) > 1


@pytest.mark.parametrize("task", ["classify", "tag", "span"])
def test_the_saved_model_carries_the_layer_and_never_loads_without_it(tune, rows, write, task):
    run = tune(task, segmenters=["jieba", "random"], epochs=40, dropout=0)
    model = ernie_kit.load(run.model)
    scores = ernie_kit.evaluate(run.model, write("rows.jsonl", rows(task)), allow_overlap=True)
    assert scores[model.task.metric] == pytest.approx(run.scores[model.task.metric]) and scores["f1"] > 0.9
    assert model.task.config.segmenters == ["jieba", "random"] and model.network.word_attention.mix != 0.5
    with pytest.raises(InputError, match=r"ernie_kit\.load"):
        transformers.AutoModel.from_pretrained(run.model)
    with pytest.raises(KeyError, match="no plain BERT"):
        transformers.BertModel.from_pretrained(run.model)


def test_the_picture_shows_each_word_as_columns_of_one_weight(tune, tmp_path):
    folder = tune("classify", segmenters=["jieba"]).model
    svg = ElementTree.parse(
        ernie_kit.draw_attention(folder, "哈尔滨<&", tmp_path / "a.svg", head=0)
    ).getroot()
    before, after = (
        [float(cell.get("opacity")) for cell in panel.findall("{*}rect")][1:4]
        for panel in svg.findall("{*}g")
    )
    assert len(set(before)) > 1 and len(set(after)) == 1 and np.mean(before) <= after[0] <= max(before)


def test_the_default_segmenter_does_not_depend_on_what_is_installed(tune):
    pytest.importorskip("thulac")
    run = tune("classify", word_attention=True)
    assert ernie_kit.load(run.model).task.config.segmenters == ["jieba"]


def test_a_started_run_keeps_the_default_segmenters_of_its_first_start(tune, monkeypatch):
    with monkeypatch.context() as first_start:
        first_start.setattr("ernie_kit.finetuning.defaults.SEGMENTERS", ["jieba", "random"])
        tune("classify", word_attention=True)
    run = tune("classify", word_attention=True)
    assert ernie_kit.load(run.model).task.config.segmenters == ["jieba", "random"]
