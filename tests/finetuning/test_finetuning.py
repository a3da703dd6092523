import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.engine.loop import Loop
from ernie_kit.finetuning.best_epoch import BestEpoch
from ernie_kit.finetuning.tasks.catalogue import TASKS


@pytest.mark.parametrize("task", TASKS)
def test_each_task_is_learned_and_the_saved_model_scores_the_same(tune, rows, write, task):
    file = write("rows.jsonl", rows(task))
    run = tune(task, file, dev=file, allow_overlap=True, epochs=50, dropout=0)
    model = ernie_kit.load(run.model, device="cpu")
    scores = ernie_kit.evaluate(run.folder, file, allow_overlap=True, device="cpu")
    assert scores[model.task.metric] > 0.9 and scores == {
        name: pytest.approx(run.scores[name]) for name in scores
    }
    answer = ("label", "spans", "answers", "labels", "relation", "target")[list(TASKS).index(task)]
    bare = [{key: value for key, value in row.items() if key != answer} for row in rows(task)]
    numbered = [prediction | {"row": row} for row, prediction in enumerate(model.predict(iter(bare)), 1)]
    assert numbered == list(ernie_kit.predict(run.model, write("bare.jsonl", bare), device="cpu"))


@pytest.mark.parametrize("task", TASKS)
def test_each_task_runs_on_a_knowledge_model_and_a_word_level_nezha(tune, rows, fused, base, tmp_path, task):
    settings = {"base": base, "steps": 1, "batch_tokens": 64, "overrides": {"corpus.words": 200}}
    nezha = ernie_kit.pretrain("wonezha", sample.CORPUS, tmp_path / "nezha", **settings)
    for name, start in (("a", fused), ("b", nezha)):
        model = ernie_kit.load(tune(task, model=start.model, out=name).model)
        assert len(list(model.predict(rows(task)[:3]))) == 3
        assert ("entity_ids" in model.inputs(rows(task)[:3])) == (start is fused)
    assert len(model.featurizer.read(["哈尔滨"])[0]) == (3 if task in ("tag", "span") else 1)


def test_the_best_epoch_is_kept_also_across_a_resume(tune, rows, write, monkeypatch):
    file = write("rows.jsonl", rows("classify"))
    seen = {}
    step = Loop.step
    dev = write("dev.jsonl", [{"text": "Paris", "label": "on"}])
    validate = BestEpoch.validate

    def scripted(self, at):
        seen[at] = self.network.head("task").weight.detach().clone()
        self.task.score = lambda *_: {"accuracy": {3: 0.5, 6: 0.9}.get(at, 0.7)}
        return validate(self, at)

    monkeypatch.setattr(BestEpoch, "validate", scripted)
    settings = {"dev": dev, "epochs": 4, "runtime": {"save_every": 2, "device": "cpu"}}
    whole = tune("classify", file, "whole", **settings)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Loop, "step", lambda self, n, *rest: step(self, n + 0 // (n - 9), *rest))
        tune("classify", file, **settings)
    for run in (whole, tune("classify", file, **settings)):
        assert run.scores == {"accuracy": 0.9, "step": 6, "scored_on": "dev"}
        assert torch.equal(
            safetensors.torch.load_file(run.model / "model.safetensors")["classifier.weight"], seen[6]
        )
    with pytest.raises(InputError, match="epochs was 4"):
        tune("classify", file, **settings | {"epochs": 5})


def test_a_plain_model_gives_the_same_answers_in_the_stock_pipelines(tune, rows):
    texts = [row["text"] for row in rows("classify")[:8]]
    run = tune("classify")
    theirs = transformers.pipeline("text-classification", str(run.model), device="cpu")(texts)
    ours = ernie_kit.load(run.model, device="cpu").predict(texts)
    assert theirs == [own | {"score": pytest.approx(own["score"], abs=1e-5)} for own in ours]

    run = tune("tag", out="tag", epochs=50, dropout=0)
    theirs = transformers.pipeline("ner", str(run.model), aggregation_strategy="simple", device="cpu")(texts)
    ours = ernie_kit.load(run.model).predict(texts)
    assert [[(s["start"], s["end"], s["entity_group"]) for s in row] for row in theirs] == [
        [(s["start"], s["end"], s["label"]) for s in row["spans"]] for row in ours
    ]

    run = tune("span", out="span")
    model = ernie_kit.load(run.model, device="cpu")
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(run.model)
    batch = model.task.batch(model.task.rows(model.task.parse(rows("span")[:1]), labelled=True))
    logits = model.task.logits(model.network, batch.states(model.network)["task"])
    expected = stock(**model.inputs(rows("span")[:1])).start_logits[0, batch.targets["task"].positions]
    torch.testing.assert_close(logits[:, 0], expected, atol=1e-5, rtol=0)


def test_pairs_several_labels_and_numbers_are_told_from_the_file(tune, write):
    pairs = "".join(f"a {n}\tb {n}\t{n % 2}\n" for n in range(8))
    model = ernie_kit.load(tune("classify", write("pairs.tsv", pairs), "a").model)
    assert next(model.predict([("a", "b")]))["label"] in ("0", "1")
    assert model.inputs([("a", "b")])["token_type_ids"].tolist() == [[0, 0, 0, 1, 1]]
    with pytest.raises(InputError, match="trained on pairs"):
        list(model.predict(["a"]))
    several = write("several.jsonl", [{"text": "a", "labels": [1, 2]}, {"text": "b", "labels": []}] * 8)
    assert next(ernie_kit.load(tune("classify", several, "b", epochs=60).model).predict(["a", "b"]))[
        "labels"
    ] == [1, 2]
    numbers = write("numbers.csv", "text,score\n" + "a,0.5\nb,2\nc,3.5\n" * 5)
    assert tune("classify", numbers, "c", epochs=200, lr=2e-3, dropout=0).scores["pearson"] > 0.95


def test_long_inputs_are_windowed_or_counted_and_keep_their_mentions(tune, caplog):
    far = "and the " * 200
    tagger = ernie_kit.load(tune("tag", out="a", max_length=32).model)
    [example] = tagger.task.parse(
        [{"text": f"Paris {far}Cairo", "spans": [[0, 5, "city"], [1606, 1611, "city"]]}]
    )
    rows = tagger.task.rows([example], labelled=True)
    perfect = [(row, np.eye(5, dtype=np.float32)[row.labels]) for row in rows]
    assert [span["text"] for span in tagger.task.decode(perfect)["spans"]] == ["Paris", "Cairo"]
    assert max(len(row.tokens) for row in rows) == 32

    asker = ernie_kit.load(tune("span", out="b", max_length=32).model)
    rows = asker.task.rows(
        asker.task.parse([{"context": f"{far}Cairo {far}", "question": "a", "answer": "Cairo"}]), True
    )
    assert (
        asker.task.decode([(row, row.labels[:, 1:].astype(np.float32)) for row in rows])["answer"] == "Cairo"
    )

    model = ernie_kit.load(tune("relation", out="c", max_length=32).model)
    [ids] = model.inputs([{"text": f"{far}长江 {far}北京 {far}", "h": "长江", "t": "北京"}])[
        "input_ids"
    ].tolist()
    shown = "".join(
        dict.fromkeys(model.task.config.markers, "|").get(i, model.featurizer.tokenizer.vocabulary[i])
        for i in ids
    )
    assert (
        len(ids) == 32 and "|长江|" in shown and "|北京|" in shown and "1 of 1 texts are cut" in caplog.text
    )


def test_markers_are_tokens_and_survive_overlapping_mentions(tune):
    model = ernie_kit.load(tune("relation").model)
    head, tail = model.task.config.markers
    for first, second, expected in (([0, 3], [1, 2], "#哈$尔$滨#市"), ([3, 4], [0, 3], "$哈尔滨$#市#")):
        [ids] = model.inputs([{"text": "哈尔滨市", "h": first, "t": second}])["input_ids"].tolist()
        assert (
            "".join(
                {head: "#", tail: "$"}.get(i, model.featurizer.tokenizer.vocabulary[i]) for i in ids[1:-1]
            )
            == expected
        )


def test_a_knowledge_model_takes_the_files_links_or_else_its_own(tune, fused, write):
    row = {"sent": "the Yangtze River", "start": 0, "end": 3, "labels": ["a"]}
    linked = row | {"ents": [["Paris", 4, 11, 0.9], ["Cairo", 12, 17, 0.1], ["unknown", 0, 3, 0.9]]}
    model = ernie_kit.load(tune("typing", write("a.jsonl", [linked]), model=fused.model).model)
    found = [
        [model.network.entities.ids[e] for e in own if e >= 0]
        for own in model.inputs([linked, row])["entity_ids"]
    ]
    assert found == [["Paris"], ["Yangtze River"]]


@pytest.mark.parametrize(
    ("train", "dev", "message"),
    [
        (
            "text\tlabel\na\tx\nb\ty\n",
            "text\tlabel\na\tz\n",
            "line 2: the label 'z' is not in the training file",
        ),
        ("text\tlabel\na\tx\nb\t\n", None, "line 3 has no label"),
        ("text\tlabel\na\tx\nb\tx\n", None, "nothing to learn"),
        ('{"a": "x", "b": "y", "label": 1}\n', None, "columns a, b, label, .* --text-column"),
        ("text\tlabel\na\tx\tb\n", None, "line 2 has more cells"),
        ("\n", None, "has no rows"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(tune, write, tmp_path, train, dev, message):
    with pytest.raises(InputError, match=message):
        tune("classify", write("train.txt", train), dev=dev and write("dev.txt", dev))
    assert not (tmp_path / "tuned").exists()
