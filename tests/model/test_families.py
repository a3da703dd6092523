"""The contract of an encoder family. Each test runs on a tiny random model of every family."""

from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.model import decoding, wrapped
from ernie_kit.model.families import FAMILIES
from ernie_kit.model.feed import Feed
from ernie_kit.model.pretrained import Base
from ernie_kit.model.weight_files import write_weight_file

SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 48}
ROBERTA = SIZES | {"max_position_embeddings": 130, "type_vocab_size": 1}
NATIVE = {
    "bert": ("word piece", SIZES),
    "ernie": ("word piece", SIZES),
    "roberta": ("bytes", ROBERTA),
    "xlm-roberta": ("sentence piece", ROBERTA),
    "camembert": ("sentence piece", ROBERTA),
    "distilbert": ("word piece", {"dim": 32, "n_layers": 3, "n_heads": 2, "hidden_dim": 48}),
    "modernbert": ("bytes, one separator", SIZES | {"local_attention": 8, "max_position_embeddings": 128}),
}
WRAPPED = {
    "deberta-v2": ("word piece", SIZES | {"pooler_hidden_size": 32, "relative_attention": True}),
    "electra": ("word piece", SIZES | {"embedding_size": 16}),
    "mpnet": ("bytes", SIZES | {"max_position_embeddings": 130}),
    "albert": ("word piece", SIZES | {"embedding_size": 16}),
}
DISTINCT = ["roberta", "xlm-roberta", "distilbert", "modernbert", *WRAPPED]
"""The families that differ from BERT and from each other. BERT's runs have tests of their own."""
CPU = {"runtime.device": "cpu", "runtime.precision": "fp32"}
TEXT = "Harbin stands on the Songhua River. 哈尔滨是黑龙江的省会。"


def learn_tokenizer(kind, texts):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
    alphabet = list("#$@*,")
    if kind == "sentence piece":
        backend.pre_tokenizer = pre_tokenizers.Metaspace()
        backend.decoder = decoders.Metaspace()
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=1500, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    between = "</s>" if kind.endswith("one separator") else "</s> </s>"
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair=f"<s> $A {between} $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    names = dict(
        zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), special, strict=True)
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **names)


@pytest.fixture(scope="module")
def base_of(tmp_path_factory, texts, pretrained):
    folders = {}

    def base_of(family):
        if family not in folders:
            kind, sizes = (NATIVE | WRAPPED)[family]
            tokenizer = pretrained if kind == "word piece" else learn_tokenizer(kind, texts)
            ids = {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": 0, "eos_token_id": 2}
            if family == "modernbert":
                ids |= {"cls_token_id": 0, "sep_token_id": 2}
            config = transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **ids, **sizes)
            torch.manual_seed(0)
            model = transformers.AutoModelForMaskedLM.from_config(config)
            with torch.no_grad():  # Zero biases and unit gains would hide a mix-up between them.
                for parameter in model.parameters():
                    parameter.add_(torch.randn_like(parameter), alpha=0.05)
            folders[family] = tmp_path_factory.mktemp(family)
            model.save_pretrained(folders[family])
            tokenizer.save_pretrained(folders[family])
        return folders[family]

    return base_of


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def assert_equals_transformers(name, lengths, dtype=torch.float32):
    """States, MLM logits and every gradient, on rows of those lengths."""
    stock = transformers.AutoModelForMaskedLM.from_pretrained(name, dtype=dtype).eval()
    network = Base(str(name)).load()[0].to(dtype).eval()
    ids = np.random.default_rng(0).integers(5, 400, size=sum(lengths))
    filled = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    padded = torch.full(filled.shape, stock.config.pad_token_id).masked_scatter(filled, torch.tensor(ids))
    expected = stock(input_ids=padded, attention_mask=filled.long(), output_hidden_states=True)
    feed = Feed(ids, np.zeros_like(ids), np.array(lengths))
    wanted = np.arange(0, len(ids), 3)

    with torch.no_grad():
        states = stock.base_model(input_ids=padded, attention_mask=filled.long()).last_hidden_state
        close(network(feed).tokens, states[filled])
    logits = network.predict_tokens(network(feed, wanted).tokens)
    expected_logits = expected.logits[filled][wanted]
    close(logits, expected_logits)
    for scores in (logits, expected_logits):
        torch.nn.functional.cross_entropy(scores, torch.tensor(ids[wanted])).backward()
    gradients = {name: weight.grad for name, weight in network.named_parameters() if weight.grad is not None}
    theirs = {name: weight.grad for name, weight in stock.named_parameters(remove_duplicate=False)}
    if network.shape.family.is_native:
        gradients = network.shape.family.to_checkpoint(gradients)
    else:
        prefix = f"{stock.base_model_prefix}."
        gradients = {
            name.replace("encoder.model.", prefix): gradient
            for name, gradient in gradients.items()
            if name.startswith("encoder.")
        }
    assert len(gradients) > 10
    close(gradients, {name: theirs[name] for name in gradients})


def test_every_native_family_is_under_this_contract():
    assert set(NATIVE) == set(FAMILIES) - {"nezha"}  # `transformers` has no NEZHA. It has tests of its own.


@pytest.mark.parametrize("lengths", [[12, 7, 2], [61, 61, 40, 17, 3]], ids=["padded", "grouped"])
@pytest.mark.parametrize("family", NATIVE | WRAPPED)
def test_states_logits_and_gradients_equal_those_of_transformers(base_of, family, lengths):
    assert_equals_transformers(base_of(family), lengths)


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("answerdotai/ModernBERT-base", [330]),
        ("distilbert/distilroberta-base", [40, 9]),
        ("FacebookAI/xlm-roberta-base", [40, 9]),
        ("distilbert/distilbert-base-uncased", [40, 9]),
    ],
)
def test_real_weights_equal_those_of_transformers(name, lengths):
    # In fp32, ModernBERT's logits differ by 5e-4 between the two attention kernels of `transformers` itself.
    assert_equals_transformers(name, lengths, torch.float64 if "ModernBERT" in name else torch.float32)


def pretrain(variant, base, out, **options):
    options = {"names": sample.NAMES, "steps": 8, "batch_tokens": 256, "max_length": 64} | options
    overrides = CPU | {"corpus.holdout": 0.2} | options.pop("overrides", {})
    return ernie_kit.pretrain(variant, sample.CORPUS, out, base=base, overrides=overrides, **options)


@pytest.mark.parametrize("variant", ["ernie-1", "ernie-2"])
@pytest.mark.parametrize("family", DISTINCT)
def test_a_pretrained_model_is_the_bases_own_stock_class(base_of, tmp_path, family, variant):
    run = pretrain(variant, base_of(family), tmp_path / "run", lr=3e-3)
    stock, report = transformers.AutoModelForMaskedLM.from_pretrained(run.model, output_loading_info=True)
    assert stock.config.model_type == family
    assert stock.config.architectures == [type(stock).__name__]
    assert not report["missing_keys"]
    assert "nsp" not in run.trained
    assert run.recipe.masking.rate == (0.3 if family == "modernbert" else 0.15)
    inputs = transformers.AutoTokenizer.from_pretrained(run.model)(TEXT, return_tensors="pt")
    expected = stock.base_model(inputs["input_ids"]).last_hidden_state[0, 1:-1]
    [encoded] = ernie_kit.load(run.model).encode([TEXT])
    close(torch.from_numpy(encoded.states), expected)
    assert not np.allclose(
        encoded.states, ernie_kit.load(base_of(family)).encode([TEXT])[0].states, atol=1e-3
    )


@pytest.mark.parametrize(
    ("task", "head"),
    [("classify", "SequenceClassification"), ("tag", "TokenClassification"), ("span", "QuestionAnswering")],
)
@pytest.mark.parametrize("family", DISTINCT)
def test_a_fine_tuned_model_gives_our_logits_in_its_stock_class(base_of, tune, rows, family, task, head):
    run = tune(task, model=base_of(family))
    stock, report = getattr(transformers, f"AutoModelFor{head}").from_pretrained(
        run.model, output_loading_info=True
    )
    assert not report["missing_keys"]
    model = ernie_kit.load(run.model)
    item = rows(task)[0]
    inputs = model.inputs([item])
    texts = (item["question"], item["context"]) if task == "span" else (item["text"],)
    assert (
        inputs["input_ids"][0].tolist()
        == transformers.AutoTokenizer.from_pretrained(run.model)(*texts).input_ids
    )
    output = stock(**inputs)
    expected = torch.stack([output.start_logits, output.end_logits], -1) if task == "span" else output.logits
    [row] = model.task.rows(model.task.parse([item], labelled=False), labelled=False)
    states = model.network(model.featurizer.feed([row.tokens]), row.positions).tokens
    close(
        model.task.logits(model.network, states),
        expected if task == "classify" else expected[0, row.positions],
    )
    if task == "classify":
        assert (
            ernie_kit.evaluate(run.model, run.folder.parent / "classify.jsonl", allow_overlap=True)[
                "accuracy"
            ]
            == run.scores["accuracy"]
        )


@pytest.mark.parametrize("family", DISTINCT)
def test_generation_learns_and_writes_plain_text(base_of, tune, rows, family):
    run = tune("generate", model=base_of(family), epochs=40, dropout=0)
    written = [prediction["text"] for prediction in ernie_kit.load(run.model).predict(rows("generate"))]
    assert {text.lower() for text in written} <= {"nile", "长江", "thames", "seine"}
    assert run.scores["rouge_l"] > 0.6


def test_generation_from_bytes_writes_only_whole_characters(base_of, tune, write):
    # Each emoji is four tokens, and a target may have ten.
    train = write("emoji.jsonl", [{"source": f"face {number}", "target": "😀🌊🐼"} for number in range(16)])
    run = tune("generate", train, model=base_of("roberta"), epochs=60, dropout=0, max_length=20)
    assert list(ernie_kit.load(run.model).predict("face 1")) == [{"text": "😀🌊"}]


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert", "electra"])
def test_a_model_with_word_attention_loads_only_with_ernie_kit(base_of, tune, write, rows, family):
    run = tune("classify", model=base_of(family), word_attention=True)
    scores = ernie_kit.evaluate(run.model, write("again.jsonl", rows("classify")), allow_overlap=True)
    assert scores["f1"] == run.scores["f1"]
    with pytest.raises(KeyError, match="install ernie-kit"):
        type(transformers.AutoModel.from_pretrained(base_of(family))).from_pretrained(run.model)


@pytest.mark.parametrize("family", ["xlm-roberta", "distilbert", "modernbert"])
def test_fusion_starts_equal_to_the_base_and_learns_to_name_entities(base_of, graph, tmp_path, family):
    options = {"graph": graph, "overrides": {"fusion.transe": {"epochs": 2, "dim": 12}, "objectives.dea": 1}}
    start = ernie_kit.load(
        pretrain("ernie-thu", base_of(family), tmp_path / "start", lr=0, steps=1, **options).model
    )
    [encoded] = start.encode([TEXT])
    assert encoded.mentions
    close(encoded.states, ernie_kit.load(base_of(family)).encode([TEXT])[0].states)

    run = pretrain("ernie-thu", base_of(family), tmp_path / "run", lr=5e-3, steps=60, **options)
    assert run.metrics[-1]["validation/dea"] < 0.8 * run.metrics[0]["before/dea"]
    model = ernie_kit.load(run.model)
    output = transformers.AutoModel.from_pretrained(run.model)(
        **model.inputs([TEXT]), output_hidden_states=True
    )
    close(output.last_hidden_state[0, 1:-1], torch.from_numpy(model.encode([TEXT])[0].states))
    assert len(output.hidden_states) == 4
    assert not any(torch.equal(*pair) for pair in pairwise(output.hidden_states))


@pytest.mark.parametrize("family", ["bert", "roberta", "modernbert", "mpnet"])
def test_fill_mask_gives_the_answers_of_the_stock_model(base_of, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(base_of(family))
    stock = transformers.AutoModelForMaskedLM.from_pretrained(base_of(family))
    ids = tokenizer(f"Harbin is on the{tokenizer.mask_token}.", return_tensors="pt").input_ids
    best = stock(ids).logits[ids == tokenizer.mask_token_id][0].softmax(-1).max(0)
    [[guess, *_]] = ernie_kit.load(base_of(family)).fill_mask("Harbin is on the [MASK].")
    assert guess.probability == pytest.approx(best.values.item(), rel=1e-4)
    assert guess.answer == tokenizer.decode([best.indices]).strip()


@pytest.mark.parametrize("family", ["roberta", "modernbert"])
def test_a_native_family_exports_to_onnx(base_of, tmp_path, family):
    pytest.importorskip("onnxscript")
    written = ernie_kit.export(base_of(family), tmp_path / "model.onnx")
    assert written["inputs"] == ["input_ids", "attention_mask"]
    assert written["largest_difference"] < 1e-4


@pytest.mark.parametrize(
    ("family", "variant", "message"),
    [
        ("electra", "ernie-thu", "cannot have entity fusion"),
        ("modernbert", "ernie-thu-paper", "cannot have the paper's aggregator"),
        ("modernbert", "wonezha", "cannot have NEZHA's relative positions"),
        ("modernbert", "wobert", "only to a BERT vocabulary"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_at_once(base_of, tmp_path, family, variant, message):
    with pytest.raises(InputError, match=message):
        pretrain(variant, base_of(family), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("family", DISTINCT)
def test_a_target_token_sees_the_earlier_tokens_and_no_later_one(base_of, feed, family):
    network = Base(str(base_of(family))).load()[0].eval()
    assert network.causal_obstacle() is None
    ids = np.arange(10, 31)
    segments = np.repeat([0, 1, 0, 1], [5, 6, 4, 6])  # The second row is padded.

    def states(ids):
        return network(feed(ids, [11, 10], segments, causal=True)).tokens

    for position in range(16, 21):
        changed = (states(np.where(ids == ids[position], 99, ids)) != states(ids)).any(1)
        assert changed.nonzero().flatten().tolist() == list(range(position, 21))
    close(states(ids)[11:15], network(feed(ids[11:15], [4])).tokens)


@pytest.mark.parametrize("family", ["roberta", "distilbert", "modernbert"])
@torch.no_grad()
def test_beams_have_the_same_states_with_and_without_a_cache(base_of, feed, family, monkeypatch):
    monkeypatch.setattr(decoding, "_UNCACHED_TOKENS", 30)
    network = Base(str(base_of(family))).load()[0].eval()
    sources = feed(np.arange(10, 21), [8, 3])
    cached = decoding.KeyValueCache(network, sources, 2, 3)
    uncached = decoding.UncachedBeams(network, sources, 2)
    close(uncached.states, cached.states)
    for step, parents in enumerate([[0, 0, 2, 2], [1, 0, 3, 3], [1, 1, 3, 2]]):
        for decoder in (cached, uncached):
            decoder.advance(torch.arange(30, 34) + 4 * step, torch.tensor(parents))
        close(uncached.states, cached.states)


@pytest.mark.parametrize(
    ("family", "sizes", "reason"),
    [
        ("deberta-v2", {"conv_kernel_size": 3}, "does not accept an attention mask"),
        ("convbert", {"embedding_size": 32}, "lets a token see later tokens"),
        ("longformer", {"attention_window": 4}, "does not accept an attention mask"),
    ],
)
def test_generation_is_refused_where_the_mask_fails(make_base, tune, tmp_path, family, sizes, reason):
    kind = transformers.MODEL_FOR_MASKED_LM_MAPPING[transformers.CONFIG_MAPPING[family]]
    with pytest.raises(InputError, match=reason):
        tune("generate", model=make_base(kind, **sizes))
    assert not (tmp_path / "tuned").exists()


def test_a_stock_task_head_is_read_once_and_must_be_whole(base_of, tune, weights, monkeypatch):
    folder = tune("classify", model=base_of("electra")).model
    load = Mock(wraps=wrapped._load)
    monkeypatch.setattr(wrapped, "_load", load)
    ernie_kit.load(folder)
    assert load.call_count == 1

    tensors = weights(folder)
    again = weights(tune("classify", model=folder, out="again", lr=1e-9).model)
    assert not torch.allclose(
        again["classifier.out_proj.weight"], tensors["classifier.out_proj.weight"], atol=1e-4
    )

    del tensors["classifier.out_proj.weight"]
    write_weight_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks the tensor classifier\.out_proj\.weight"):
        ernie_kit.load(folder)


@pytest.mark.parametrize(
    ("family", "task"),
    [("deberta-v2", "tag"), ("electra", "span"), ("mpnet", "classify"), ("albert", "classify")],
)
def test_a_family_that_is_not_native_exports_to_onnx(base_of, tune, tmp_path, family, task):
    pytest.importorskip("onnxscript")
    written = ernie_kit.export(tune(task, model=base_of(family)).model, tmp_path / "model.onnx")
    assert written["largest_difference"] < 1e-4


def test_a_sharded_checkpoint_loads(base_of, tmp_path):
    transformers.AutoModelForMaskedLM.from_pretrained(base_of("roberta")).save_pretrained(
        tmp_path, max_shard_size="50KB"
    )
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert_equals_transformers(tmp_path, [9])
