"""The strongest alternatives to each feature, with their best settings. Each returns its result."""

import json
import tempfile
from pathlib import Path

import numpy as np
import spacy
import torch
import transformers


def read(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line]


def lines(file: Path) -> list[str]:
    return [line for row in read(file) for line in row["text"].split("\n") if line]


def tokenize(file: Path, base: str) -> object:
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    return tokenizer(
        lines(file),
        add_special_tokens=False,
        return_offsets_mapping=True,
        return_attention_mask=False,
        return_token_type_ids=False,
    )


def tokenize_words(file: Path, vocabulary: list[str]) -> object:
    tokenizer = transformers.RoFormerTokenizer(vocab={token: index for index, token in enumerate(vocabulary)})
    return tokenizer(
        lines(file), add_special_tokens=False, return_attention_mask=False, return_token_type_ids=False
    )


def find_names(file: Path, names: list[str], language: str) -> object:
    pipeline = spacy.blank(
        language, config={"nlp": {"tokenizer": {"segmenter": "jieba"}}} if language == "zh" else {}
    )
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "name", "pattern": name} for name in names])
    return [[(span.start_char, span.end_char) for span in doc.ents] for doc in pipeline.pipe(lines(file))]


def prepare(file: Path, base: str, names: list[str]) -> object:
    return tokenize(file, base), find_names(file, names, "zh")


def mask(file: Path, base: str) -> object:
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    collator = transformers.DataCollatorForLanguageModeling(
        tokenizer, whole_word_mask=True, return_tensors="np"
    )
    texts = sorted(lines(file), key=len)
    batches = []
    for at in range(0, len(texts), 64):  # The collator does not pad offsets.
        encoded = tokenizer(
            texts[at : at + 64], padding=True, return_offsets_mapping=True, return_special_tokens_mask=True
        )
        batches.append(
            collator([dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)])
        )
    return batches


def classify(
    train: Path,
    dev: Path,
    base: str,
    seed: int = 0,
    epochs: int = 1,
    bf16: bool = False,
    sampling: str = "random",
) -> float:
    """The Trainer with `finetune`'s settings. `group_by_length` pads less, and changes the batches."""
    transformers.set_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base)
    sets = [
        [tokenizer(row["text"], truncation=True) | {"label": int(row["label"])} for row in read(file)]
        for file in (train, dev)
    ]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=epochs,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=64,
            learning_rate=8.5e-5,
            warmup_steps=0.1,
            weight_decay=0.01,
            adam_beta2=0.98,
            adam_epsilon=1e-6,
            optim="adamw_torch_fused",
            train_sampling_strategy=sampling,
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            seed=seed,
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
            report_to="none",
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=sets[0], processing_class=tokenizer)
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        found = trainer.predict(sets[1])
        trainer.save_model()
    return float(np.mean(found.predictions.argmax(-1) == found.label_ids))


def predict(file: Path, model: Path, batch_size: int = 16) -> object:
    pipeline = transformers.pipeline("text-classification", str(model))
    return pipeline([row["text"] for row in read(file)], batch_size=batch_size, truncation=True)


def generate(file: Path, model: Path, tokens: int) -> object:
    """`transformers` has no UniLM mask. Its cached causal BERT does the same work for as many tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model, padding_side="left")
    decoder = transformers.BertLMHeadModel.from_pretrained(model, is_decoder=True)
    texts = sorted((row["source"] for row in read(file)), key=len)
    batches = (
        tokenizer(
            texts[at : at + 32], padding=True, truncation=True, max_length=510 - tokens, return_tensors="pt"
        )
        for at in range(0, len(texts), 32)
    )
    return [
        decoder.generate(
            batch.input_ids,
            attention_mask=batch.attention_mask,
            max_new_tokens=tokens,
            eos_token_id=tokenizer.sep_token_id,
        )
        for batch in batches
    ]
