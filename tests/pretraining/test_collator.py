import json
import pickle

import numpy as np
import pytest
import tokenizers
import torch
import transformers

from ernie_kit import InputError, MaskingCollator, sample

TEXT = "哈尔滨是黑龙江的省会。 Unbelievably, the Yangtze River is a world heritage site."
WORDS = ["哈尔滨", "黑龙江", "省会", "Unbelievably", "Yangtze River", "world heritage site"]
HUB = ["FacebookAI/roberta-base", "answerdotai/ModernBERT-base", "FacebookAI/xlm-roberta-base"]


@pytest.fixture(scope="module")
def byte_level(texts):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(texts, 500, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    merges = json.loads(trained.to_str())["model"]["merges"]
    return transformers.RobertaTokenizer(vocab=trained.get_vocab(), merges=list(map(tuple, merges)))


@pytest.fixture(params=["pretrained", "byte_level", *HUB])
def any_tokenizer(request):
    if request.param not in HUB:
        return request.getfixturevalue(request.param)
    request.getfixturevalue("data")
    return transformers.AutoTokenizer.from_pretrained(request.param)


def test_units_are_whole_and_the_rate_holds_with_any_tokenizer(any_tokenizer, texts):
    collate = MaskingCollator(any_tokenizer, names=sample.NAMES, corpus=texts)
    encoded = any_tokenizer(TEXT, return_offsets_mapping=True, return_special_tokens_mask=True)
    torch.manual_seed(0)
    batch = pickle.loads(pickle.dumps(collate))([encoded] * 300 + [any_tokenizer("a")])
    ids = torch.tensor(encoded["input_ids"])
    hidden = batch["labels"][:300] != -100
    assert torch.equal(
        torch.where(hidden, batch["labels"][:300], batch["input_ids"][:300]), ids.expand(300, -1)
    )
    assert not hidden[:, [0, -1]].any() and (batch["labels"][300, 3:] == -100).all()
    assert hidden[:, 1:-1].float().mean() == pytest.approx(0.15, abs=0.005)

    start, end = np.array(encoded["offset_mapping"]).T
    for word in WORDS:
        own = hidden[:, (end > TEXT.index(word)) & (start < TEXT.index(word) + len(word))]
        assert torch.equal(own.all(1), own.any(1)) and 0 < own.any(1).sum() < 170, word
    assert not torch.equal(hidden[:, 2], hidden[:, np.flatnonzero(end > TEXT.index("会"))[0]])


def test_masks_follow_torchs_seed_and_differ_between_workers(pretrained, texts):
    collate = MaskingCollator(pretrained, "word")
    rows = [pretrained(texts[1])] * 8

    def masks(workers):
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(rows, 2, collate_fn=collate, num_workers=workers)
        return [str(batch["labels"].tolist()) for batch in loader]

    assert masks(0) == masks(0) and len(set(masks(2))) == 4


@pytest.mark.parametrize("kind", [transformers.RobertaForMaskedLM, transformers.ModernBertForMaskedLM])
def test_the_trainer_trains_with_it_under_default_arguments(byte_level, texts, tmp_path, kind):
    pytest.importorskip("accelerate")
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
    special = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    trainer = transformers.Trainer(
        kind(kind.config_class(vocab_size=len(byte_level), **shape, **special)),
        transformers.TrainingArguments(
            tmp_path, max_steps=20, learning_rate=5e-3, logging_steps=10, use_cpu=True
        ),
        MaskingCollator(byte_level, names=sample.NAMES, corpus=texts),
        [dict(byte_level(text, truncation=True, max_length=48)) for text in texts],
    )
    trainer.train()
    assert trainer.state.log_history[1]["loss"] < trainer.state.log_history[0]["loss"]


def test_missing_knowledge_and_untokenized_rows_are_named(pretrained, caplog):
    collate = MaskingCollator(pretrained)
    assert "no phrases to hide" in caplog.text and "Without `names`" in caplog.text
    with pytest.raises(InputError, match="input_ids"):
        collate([{"text": "a"}])


@pytest.mark.parametrize("strategy", ["basic", "word", "ngram", "knowledge"])
@pytest.mark.parametrize("text", ["a", "Yangtze River", "长江很长。"])
def test_one_short_sentence_always_has_a_target(pretrained, strategy, text):
    collate = MaskingCollator(pretrained, strategy, names=["Yangtze River"])
    torch.manual_seed(0)
    assert all((collate([pretrained(text)])["labels"] != -100).any() for _ in range(50))
