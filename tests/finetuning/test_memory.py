"""Memory does not grow with rows times labels, or with all the tokens of a file at once."""

import tracemalloc

import pytest

import ernie_kit
from ernie_kit.engine.batches import Batch
from ernie_kit.finetuning.examples import Example
from ernie_kit.finetuning.packed_rows import PackedRows
from ernie_kit.finetuning.settings import TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS
from ernie_kit.model.featurizer import Featurizer


@pytest.fixture
def megabytes():
    """The memory that is held now, and its peak."""
    tracemalloc.start()
    yield lambda: [size / 2**20 for size in tracemalloc.get_traced_memory()]
    tracemalloc.stop()


def test_thousands_of_labels_take_no_array_of_rows_by_labels(tokenizer, megabytes):
    labels = [f"L{index}" for index in range(5000)]
    config = TaskConfig(name="classify", max_length=16, kind="multi", labels=labels)
    task = TASKS["classify"](config, Featurizer(tokenizer))
    examples = [Example("", "a", gold=[label]) for label in labels]
    assert len(PackedRows(rows for _, rows in task.row_groups(examples, labelled=True))) == 5000
    assert task.score(examples, [{"labels": [label]} for label in labels])["f1"] == 1
    assert megabytes()[1] < 60  # One such array of float32 has 95.


def test_packed_rows_give_back_each_row_in_a_third_of_its_bytes(tokenizer, texts):
    task = TASKS["tag"](TaskConfig(name="tag", max_length=64, labels=["X"]), Featurizer(tokenizer))
    rows = task.rows([Example("", text, gold=[(0, 2, "X")]) for text in texts], labelled=True)
    tracemalloc.start()
    packed = PackedRows([rows[:3], [], rows[3:]])
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sum(row.tokens.nbytes + row.positions.nbytes + row.labels.nbytes for row in rows) / 3
    for index, row in enumerate(rows):
        assert (packed[index].tokens == row.tokens).all() and (packed[index].labels == row.labels).all()


def test_long_texts_are_tokenized_a_few_at_a_time(tune, monkeypatch):
    model = ernie_kit.load(tune("classify", max_length=16).model)
    sizes = []
    read = model.featurizer.read
    monkeypatch.setattr(
        model.featurizer, "read", lambda texts, *rest: sizes.append(len(texts)) or read(texts, *rest)
    )
    assert len(list(model.predict(["the Nile " * 10_000] * 7))) == 7
    assert sizes == [3, 3, 1]


def test_a_step_of_long_rows_passes_through_a_cpu_in_small_parts(base, write, tmp_path, monkeypatch):
    sizes = []
    summed_losses = Batch.summed_losses
    monkeypatch.setattr(
        Batch, "summed_losses", lambda part, network: sizes.append(len(part)) or summed_losses(part, network)
    )
    train = write("long.tsv", "".join(f"note {n} {'the Nile ' * 40}\t{n % 2}\n" for n in range(64)))
    settings = {"batch_size": 64, "epochs": 1, "max_length": 64, "overrides": {"runtime.device": "cpu"}}
    ernie_kit.finetune("classify", base, train, tmp_path / "run", **settings)
    assert sum(sizes) > 4000
    assert max(sizes) < 1200
