"""Each page's commands and snippets, in order, on the built-in sample and a tiny base."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import tokenizers
import transformers
from typer.testing import CliRunner

from ernie_kit import sample
from ernie_kit.cli.app import app
from ernie_kit.config import Recipe, Section
from ernie_kit.finetuning.settings import FinetuningSettings
from ernie_kit.pretraining.recipes import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
SHORTER = {
    "pretrain": "--steps 10 --batch-tokens 128 --set fusion.transe.epochs=1 --set fusion.transe.dim=8",
    "finetune": "--epochs 1",
    "kg train": "--epochs 1",
}
ELSEWHERE = ("ernie-kit import", "--cluster", "TRAIN", "benchmarks/")
"""These need files, servers or time that other tests give them."""
BERT_NAMES = r"google-bert/bert-base-\w+|sentence-transformers/all-MiniLM-L6-v2"
MODERNBERT_NAMES = r"answerdotai/ModernBERT-\w+"
"""A model that a page names is replaced by a tiny one of the same architecture."""


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def shortened_arguments(line):
    """The command's arguments, with the options of `SHORTER` in place of the page's own values."""
    extra = "".join(more for command, more in SHORTER.items() if line.startswith(f"ernie-kit {command}"))
    for option in set(re.findall(r"--[\w-]+", extra)) - {"--set"}:
        line = re.sub(rf" {option} \S+", "", line)
    return [*shlex.split(line, comments=True)[1:], *extra.split()]


@pytest.fixture(scope="module")
def modernbert(tmp_path_factory, texts):
    """The folder of a tiny random ModernBERT. Its tokenizer is byte-level BPE, as the real model's is."""
    special_tokens = {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "cls", "sep", "pad", "mask")}
    bpe = tokenizers.ByteLevelBPETokenizer(unicode_normalizer="nfc")
    bpe.train_from_iterator(texts, vocab_size=600, show_progress=False)
    bpe.add_special_tokens(list(special_tokens.values()))
    cls_id = bpe.token_to_id("[CLS]")
    sep_id = bpe.token_to_id("[SEP]")
    bpe.post_processor = tokenizers.processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B [SEP]",
        special_tokens=[("[CLS]", cls_id), ("[SEP]", sep_id)],
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(bpe.to_str()),
        model_input_names=["input_ids", "attention_mask"],
        **special_tokens,
    )
    config = transformers.ModernBertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=48,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=cls_id,
        cls_token_id=cls_id,
        eos_token_id=sep_id,
        sep_token_id=sep_id,
    )
    folder = tmp_path_factory.mktemp("modernbert")
    transformers.ModernBertForMaskedLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def workspace(write, tmp_path, graph, monkeypatch):
    for name in ("my.txt", "my-texts/a.txt"):
        write(name, sample.CORPUS.read_bytes())
    for name in ("train", "dev", "test"):
        write(f"{name}.tsv", f"text\tlabel\n长江很长 {name}\triver\n北京很大 {name}\tcity\n")
    for name, source in (("triples.tsv", graph), ("names.txt", sample.NAMES), ("names.tsv", sample.NAMES)):
        shutil.copy(source, tmp_path / name)
    write("dialogues.jsonl", [[f"a {n}", f"b {n}", "c"] for n in range(20)])
    write("facts.jsonl", [{"sub_label": "Cairo", "relation": "r1", "obj_label": "Egypt"}])
    write("templates.jsonl", [{"relation": "r1", "template": "[X] is in [Y] ."}])
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_what_a_page_shows_runs(page, base, modernbert, write):
    # A table's file is the last one that the text before the table names.
    for name, table in re.findall(
        r"`([\w.]+)`[^`]*```tsv\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL
    ):
        write(name, table)
    for language, text in blocks(page):
        code = re.sub(MODERNBERT_NAMES, str(modernbert), re.sub(BERT_NAMES, str(base), text))
        if language == "python" and (file_name := re.match(r"# (\w+\.py)\n", code)):
            write(file_name[1], code)
        elif language == "python":
            exec(code, {})
        elif language == "yaml" and "variants:" in code:
            write(
                "study.yaml",
                code + "steps: 2\nseeds: 1\nset: {corpus.holdout: 0.2, fusion.transe.epochs: 1}\n",
            )
        elif language == "yaml":
            assert load_recipe("bert", write("my.yaml", code)) != load_recipe("bert")
        for line in code.replace("\\\n", " ").split("\n") if language == "sh" else ():
            if line.startswith("ernie-kit ") and not any(part in line for part in ELSEWHERE):
                result = CliRunner().invoke(app, shortened_arguments(line))
                assert result.exit_code == 0, f"{line}\n{result.output}{result.exception!r}"


@pytest.mark.parametrize(
    ("settings", "page"), [(Recipe, "configuration.md"), (FinetuningSettings, "finetuning.md")]
)
def test_every_key_is_described(settings, page):
    keys = set()
    for name, value in settings():
        keys |= (
            {f"{name}.{key}" for key, _ in value}
            if isinstance(value, Section) and settings is Recipe
            else {name}
        )
    assert keys <= set(re.findall(r"`([\w.]+)`", (ROOT / "docs" / page).read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text("utf-8")):
        path = (ROOT / page).parent / target if target else ROOT / page
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert path.exists() and (
            not anchor or anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
        )
