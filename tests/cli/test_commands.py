import json

import pytest

from ernie_kit import sample


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_tokenize_gives_a_line_for_each_document(cli, write, base):
    file = write("a.jsonl", [{"text": "在黑龙江\u2028[MASK]"}, {"text": ""}, {"text": "Paris"}])
    first, empty, last = lines(cli("tokenize", file, "--base", base, "--names", sample.NAMES, "--json"))
    assert first["tokens"][:5] == ["在", "黑", "龙", "江", "["] and first["word_ids"][:5] == [0, 1, 1, 1, 2]
    assert (
        first["offsets"][3:5] == [[3, 4], [5, 6]] and first["entities"] == [[1, 4]] and first["phrases"] == []
    )
    assert empty["ids"] == [] and last["entities"] == [[0, len(last["ids"])]]


@pytest.mark.parametrize("strategy", ["basic", "word", "ngram", "phrase", "entity", "knowledge"])
def test_mask_hides_the_rate_and_follows_the_seed(cli, base, strategy):
    command = "mask", sample.CORPUS, "--base", base, "--names", sample.NAMES, "--strategy", strategy, "--json"
    first, same, other = (lines(cli(*command, "--rate", 0.2, "--seed", seed)) for seed in (1, 1, 2))
    assert first == same != other
    assert sum(len(d["masked"]) for d in first) / sum(len(d["ids"]) for d in first) == pytest.approx(
        0.2, abs=0.005
    )
    if strategy in ("entity", "knowledge"):
        masked_flags = [
            {position in document["masked"] for position in range(start, end)}
            for document in first
            for start, end in document["entities"]
        ]
        assert {True} in masked_flags, "no entity is masked"
        assert {True, False} not in masked_flags, "an entity is masked in part"


def test_mask_takes_a_strategys_options_and_no_other_key(cli, base):
    command = "mask", sample.CORPUS, "--base", base, "--json", "--set"
    assert any(line["levels"]["entity"] for line in lines(cli(*command, "masking.options.entity=0.5")))
    assert not any(line["levels"]["entity"] for line in lines(cli(*command, "masking.options.entity=0")))
    assert "unknown key 'rate'" in cli(*command, "corpus.rate=0.5", code=1).stderr


def test_text_is_shown_as_text(cli, write, base):
    file = write("a.txt", "Paris [bold]x[/bold] :smile: \x1b[2J")
    shown = cli("mask", file, "--base", base, "--rate", 0.0001).stdout
    assert "[bold]x[/bold] :smile:" in shown and "\x1b" not in shown
    assert "⟦paris⟧" in cli("tokenize", file, "--base", base, "--names", sample.NAMES).stdout.replace("·", "")


def test_prepare_then_plan_then_pretrain(cli, write, base):
    extra = write("extra.txt", "One more. Text.")
    prepared = cli("prepare", "--corpus", sample.CORPUS, extra, "--out", "data", "--base", base).stdout
    assert "33 documents" in prepared and "jieba tags" in prepared
    command = "pretrain", "bert", "--corpus", "data", "--base", base, "--out", "run", "--steps", 3, "--json"
    assert lines(cli(*command, "--dry-run"))[0]["stages"] == [{"mlm": 3}]
    result = cli(*command, "--set", "masking.rate=0.3", "--set", "training.lr=1e-4")
    assert lines(result)[0]["masked/basic"] == pytest.approx(0.3, abs=0.005)
    assert "entities cover" in result.stderr and "waiting for data" in result.stderr


def test_the_demo_masks_trains_and_says_what_is_next(cli, tmp_path):
    shown = cli("demo").stdout
    assert "⟦" in shown and "model-written" in shown and "pretrain ernie-1" in shown
    assert (tmp_path / "demo-run/model/model.safetensors").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set masking.rat=0.2", "unknown key 'rat'. Did you mean 'rate'?"),
        ("--set masking.rate=15", "masking.rate: Input should be less than 1"),
        ("--set rate", "write KEY=VALUE"),
        ("--set masking.strategy=entitty", "'entitty' is not one of"),
        ("--set objectives.mml=1", "'mml' is not one of"),
        ("--set runtime.device=gpu", "Cannot use the device 'gpu'"),
        ("--steps 0", "training.steps"),
        ("--max-length 600", "--max-length 600 is more than the model's 512"),
        ("--max-length 128 --batch-tokens 64", "--batch-tokens 64 cannot hold"),
        ("--scratch huge", "choose from tiny"),
        ("--names missing.txt", "Cannot read missing.txt"),
        ("--corpus missing", "--corpus missing: no file"),
        ("--config missing.yaml", "Cannot read missing.yaml"),
        ("--base ./no/such/folder", "Cannot load './no/such/folder'"),
        ("--encoding klingon", "klingon"),
    ],
)
def test_a_users_error_is_one_short_message_before_any_work(cli, base, options, message):
    command = "pretrain", "ernie-1", "--corpus", sample.CORPUS, "--out", "run"
    model = [] if "--base" in options else ["--base", base]
    error = cli(*command, *model, *options.split(), code=1).stderr
    assert message in error and len(error.splitlines()) == 1


def test_help_imports_nothing_heavy(python):
    code = "import sys, ernie_kit.cli.app; print({'torch', 'transformers', 'numpy'} & set(sys.modules))"
    assert python(code) == "set()\n"


def test_training_from_a_store_does_not_import_spacy(python, store, base, tmp_path):
    code = """import sys, ernie_kit
ernie_kit.pretrain("ernie-1", sys.argv[1], sys.argv[2], base=sys.argv[3], steps=1)
print("spacy" in sys.modules)"""
    assert python(code, store.folder, tmp_path / "run", base) == "False\n"
