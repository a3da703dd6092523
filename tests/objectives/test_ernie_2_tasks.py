import json
from importlib.metadata import entry_points
from itertools import permutations

import numpy as np
import pytest

import ernie_kit
from ernie_kit import InputError, sample
from ernie_kit.objectives.connectives import CONNECTIVES
from ernie_kit.objectives.rows import Rows
from ernie_kit.pretraining.dry_run import make_plan
from ernie_kit.text.vocabulary import learn_pretrained

PAGES = [
    f"title {d}\n" + " ".join(f"Page {d} line {s}{' on' * (s % 3)}." for s in range(1, 9)) for d in range(12)
]
TALKS = [[f"talk {d} turn {t}{' on' * (d % 2)}" for t in range(2 + d % 4)] for d in range(12)]
GRADED = [{"query": f"q {n}", "title": f"t {n} {n % 4}", "label": n % 4} for n in range(12)]
LINKED = [
    "It rained. However, we left. Then came snow. Still water froze. But then we ran. Butter melted.",
    "However, it opens. 虽然下雨了。但是我们走了。天晴了。因此，我们回家。",
]


@pytest.fixture(scope="module")
def vocabulary(tmp_path_factory):
    words = [*PAGES, *LINKED, *CONNECTIVES, str(TALKS), "q t the cat saw a dog ran paris nasa ，"]
    pretrained = learn_pretrained(words * 2, 2000)
    pretrained.save_pretrained(folder := tmp_path_factory.mktemp("vocabulary"))
    return folder


@pytest.fixture
def plan(write, tmp_path, vocabulary):
    def plan(name, pages=PAGES, overrides=(), **options):
        corpus = write("corpus.jsonl", [{"text": page} for page in pages])
        settings = {f"objectives.{name}": 1, "objectives.nsp": 0, "corpus.holdout": 0, **dict(overrides)}
        options = {"base": vocabulary, "scratch": "tiny", "batch_tokens": 30_000, "max_length": 128} | options
        return make_plan("ernie-1", corpus, tmp_path / "run", tmp_path / "data", None, settings, options)

    return plan


def examples(plan, name):
    """Each row's segments as lists of tokens, its label, and its segment ids."""
    rows, targets = plan.schedule.objectives[name].build(plan.rows_at(0), np.random.default_rng(0))
    assert np.array_equal(targets.positions, rows.starts) and 0.9 < len(rows.ids) / plan.batch_tokens < 1.01
    vocabulary = plan.setting.tokenizer.vocabulary
    for ids, segments, label in zip(
        np.split(rows.ids, rows.starts[1:]),
        np.split(rows.segments, rows.starts[1:]),
        targets.labels,
        strict=True,
    ):
        parts = " ".join(vocabulary[token] for token in ids[1:]).replace(" ##", "").split("[SEP]")[:-1]
        yield [part.split() for part in parts], label, segments[ids == plan.setting.tokenizer.sep_id].tolist()


def place(words):
    """The page and the line that a segment opens with."""
    return (int(words[1]), 0) if words[0] == "title" else (int(words[1]), int(words[3]))


def assert_balanced(found, classes):
    counts = np.bincount([label for _, label, _ in found], minlength=classes)
    assert np.abs(counts / len(found) - 1 / classes).max() < 0.05


def test_capitalization_is_read_from_the_raw_text(plan):
    plan = plan("capitalization", ["The cat saw Paris, NASA."])
    rows = Rows.gather(plan.store.train, plan.setting.tokenizer, plan.store.train.documents[None])
    targets = plan.schedule.objectives["capitalization"].build(rows, None)[1]
    assert targets.labels.tolist() == [1, 0, 0, 1, 0, 1, 0]
    assert plan.setting.tokenizer.vocabulary[rows.ids[targets.positions[0]]] == "the"


def test_token_document_looks_outside_the_segment_and_inside_the_document(plan):
    plan = plan("token-document", ["The cat saw a cat. The dog ran.", "A dog"])
    rows = Rows.gather(plan.store.train, plan.setting.tokenizer, np.array([[0, 6], [6, 10], [10, 12]]))
    targets = plan.schedule.objectives["token-document"].build(rows, None)[1]
    assert targets.labels.tolist() == [1, 0, 0, 0, 0, 1, 1, 0, 0, 1]
    whole = Rows.gather(plan.store.train, plan.setting.tokenizer, np.array([[0, 10]]))
    assert np.array_equal(
        plan.schedule.objectives["token-document"].build(whole, None)[1].labels, targets.labels
    )


@pytest.mark.parametrize(("most", "classes"), [(2, 3), (3, 9), (4, 33)])
def test_reordering_names_the_permutation(plan, most, classes):
    plan = plan("reordering", overrides={"tasks.reordering_segments": most})
    orders = [order for size in range(1, most + 1) for order in permutations(range(size))]
    found = list(examples(plan, "reordering"))
    for parts, label, segments in found:
        assert tuple(np.argsort(np.argsort([place(part)[1] for part in parts]))) == orders[label]
        assert segments == list(range(len(parts))) and len({place(part)[0] for part in parts}) == 1
    assert_balanced(found, classes)
    assert plan.shape.type_vocab_size == most


def test_distance_labels_are_true_and_no_partner_opens_a_document(plan):
    found = list(examples(plan("distance"), "distance"))
    for (first, second), label, _ in found:
        (page, line) = place(first)
        (other_page, other_line) = place(second)
        assert label == (2 if page != other_page else 0 if other_line == line + 1 else 1) and other_line
        assert label != 1 or abs(line - other_line) > 1
    assert_balanced(found, 3)


def test_discourse_pairs_lose_their_marker_and_its_comma(plan):
    found = {
        (" ".join(first), " ".join(second), CONNECTIVES[label])
        for (first, second), label, _ in examples(plan("discourse", LINKED * 20), "discourse")
    }
    assert found == {
        ("it rained .", "we left .", "However,"),
        ("however , we left .", "came snow .", "Then"),
        ("天 晴 了 。", "我 们 回 家 。", "因此"),
    }


def test_a_discourse_file_loses_a_marker_that_was_left_in(plan, write):
    file = write(
        "pairs.tsv",
        "sentence1\tsentence2\tlabel\nIt rained\tAs a result, we left\tas_a_result,\n"
        "It rained\tbutter melted\tbut\n",
    )
    found = {
        (" ".join(b), label) for (_, b), label, _ in examples(plan("discourse", discourse=file), "discourse")
    }
    assert found == {("we left", 0), ("butter melted", 1)}


@pytest.mark.parametrize(("order", "classes"), [(None, [2, 1, 1, 0]), ([0, 1, 2, 3], [0, 1, 1, 2])])
def test_graded_relevance_follows_the_stated_order(plan, write, order, classes):
    plan = plan("relevance", relevance=write("log.jsonl", GRADED), overrides={"tasks.relevance_order": order})
    found = list(examples(plan, "relevance"))
    assert all(query[1] == title[1] and label == classes[int(title[2])] for (query, title), label, _ in found)
    assert_balanced(found, 3)


def test_a_click_log_gets_other_queries_titles_as_its_third_class(plan, write):
    log = write(
        "log.csv",
        "Query,Title,Clicked\n" + "".join(f"q {n // 2},t {n // 2} {n % 2},{n % 2}\n" for n in range(20)),
    )
    found = list(examples(plan("relevance", relevance=log), "relevance"))
    assert all(
        label == (2 if query[1] != title[1] else 1 - int(title[2])) for (query, title), label, _ in found
    )
    assert_balanced(found, 3)
    with pytest.raises(InputError, match="most relevant down"):
        plan("relevance", relevance=write("words.tsv", "q\tt\tgood\nq\ta\tbad\n"))


def test_weak_relevance_pairs_a_title_with_three_kinds_of_sentence(plan):
    found = list(examples(plan("weak-relevance"), "weak-relevance"))
    for (title, sentence), label, _ in found:
        page, line = place(sentence)
        assert title[0] == "title" and line and label == (2 if page != int(title[1]) else int(line > 1))
    assert_balanced(found, 3)


def test_a_fake_thread_has_one_foreign_turn_and_roles_replace_segments(plan, write):
    file = write(
        "talks.json", json.dumps([{"messages": [{"message": turn} for turn in talk]} for talk in TALKS])
    )
    found = list(examples(plan("dialogue", dialogues=file), "dialogue"))
    for turns, label, roles in found:
        assert len({turn[1] for turn in turns}) == 1 + label
        assert roles == [int(turn[3]) % 2 for turn in turns]
    assert_balanced(found, 2)
    spoken = [
        [{"speaker": who, "text": turn} for who, turn in zip(["user", "user", "system"], talk, strict=False)]
        for talk in TALKS
    ]
    assert (0, 0, 1) in {
        tuple(roles)
        for *_, roles in examples(plan("dialogue", dialogues=write("b.jsonl", spoken)), "dialogue")
    }


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("capitalization", "begin with a capital"),
        ("token-document", "single sentences"),
        ("reordering", "3 sentences"),
        ("distance", "four sentences"),
        ("discourse", "known connective"),
        ("weak-relevance", "title line"),
    ],
)
def test_what_the_data_cannot_feed_is_left_out_unless_asked_for(write, tmp_path, base, caplog, name, why):
    corpus = write("a.txt", "长江很长。\n黄河很黄。\n哈尔滨很冷。\n")
    assert ernie_kit.plan_pretraining("ernie-2", corpus, tmp_path / "run", base=base, steps=9)["stages"] == [
        {"mlm": 9}
    ]
    assert any(name in line and why in line for line in caplog.messages)
    with pytest.raises(InputError, match=why):
        ernie_kit.plan_pretraining(
            "ernie-2", corpus, tmp_path / "run", base=base, overrides={f"objectives.{name}": 1}
        )


@pytest.mark.parametrize("name", sorted(entry_points(group="ernie_kit.objectives").names))
def test_every_built_in_objective_keeps_the_contract(name, write):
    corpus = write("corpus.jsonl", [{"text": page} for page in PAGES + LINKED * 20])
    options = {
        "dea": {"corpus": sample.CORPUS, "names": sample.NAMES, "overrides": {"fusion.layers": "released"}},
        "relevance": {"relevance": write("log.jsonl", GRADED)},
        "dialogue": {"dialogues": write("talks.jsonl", TALKS)},
    }
    ernie_kit.check_objective(name, **{"corpus": corpus} | options.get(name, {}))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_on_real_text_classes_are_balanced_and_length_tells_nothing(data, tmp_path, language):
    corpus = sorted((data / {"en": "en/wiki_featured", "zh": "zh/zhwiki_2019"}[language]).iterdir())[:2]
    files = {
        "relevance": data / "zh/qbqtc/test_public.jsonl.gz",
        "dialogues": data / "zh/kdconv/film/dev.json.gz",
    }
    options = {
        "base": f"google-bert/bert-base-{'uncased' if language == 'en' else 'chinese'}",
        "batch_tokens": 400_000,
    }
    options |= files if language == "zh" else {}
    plan = make_plan(
        "ernie-2",
        corpus,
        tmp_path / "run",
        tmp_path / "data",
        None,
        {"objectives.weak-relevance": 1},
        options,
    )
    assert ("capitalization" in plan.schedule.objectives) == (language == "en")
    for name, objective in plan.schedule.objectives.items():
        rows, targets = objective.build(plan.rows_at(0), np.random.default_rng(0))
        shares = np.bincount(targets.labels) / len(targets)
        if name in ("reordering", "distance", "weak-relevance", "relevance", "dialogue"):
            assert np.abs(shares - 1 / objective.classes).max() < 0.03, name
        elif name != "mlm":
            assert shares.max() < (0.2 if name == "discourse" else 0.95), name
        if name in ("reordering", "distance", "weak-relevance", "dialogue"):
            means = np.bincount(targets.labels, rows.lengths) / np.bincount(targets.labels)
            assert np.abs(means / rows.lengths.mean() - 1).max() < 0.08, name
