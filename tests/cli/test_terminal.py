"""What every command does with its options and its output."""

import json
import os
import subprocess
import sys

import pytest
import typer

import ernie_kit
from ernie_kit import sample
from ernie_kit.cli.app import Command, app


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


def test_every_command_checks_for_repeated_options():
    assert {type(command) for command in commands(typer.main.get_command(app))} == {Command}


@pytest.mark.parametrize(
    "line",
    [
        "demo --out a --out=b",
        "kg stats --graph a --graph b",
        "kg stats --graph a --header --no-header",
        "finetune classify --model m --train a --train b --out o",
    ],
)
def test_a_repeated_option_is_refused(cli, line):
    assert "given 2 times" in cli(*line.split(), code=2).output


def test_a_repeated_key_is_refused_and_a_repeated_flag_is_harmless(cli, graph):
    twice = ["--set", "training.lr=1", "--set", "training.lr=2"]
    assert "training.lr is given twice" in cli("pretrain", "bert", "--out", "o", *twice, code=1).output
    assert json.loads(cli("kg", "stats", "--graph", graph, "--json", "--json").stdout)


def test_control_characters_in_a_label_stay_text(cli, base, write, tmp_path):
    label = "\x1b[31mred\x07\x9b2J"
    rows = write("a.jsonl", [{"text": text, "label": label + text} for text in "ab"])
    other = write("b.jsonl", [{"text": "c", "label": label}])
    shown = [
        cli("finetune", "classify", "--model", base, "--train", rows, "--out", "run", "--epochs", 1).output,
        cli("predict", rows, "--model", "run").output,
        cli("predict", rows, "--model", "run", "--json").output,
        cli("evaluate", other, "--model", "run", code=1).output,
        (tmp_path / "run/model/README.md").read_text("utf-8"),
    ]
    assert not set("".join(shown)) & set("\x1b\x07\x9b")
    assert all("31mred" in text for text in shown[1:])
    assert next(ernie_kit.load("run").predict("a"))["label"].startswith(label)


def test_a_terminal_that_lacks_a_character_still_gets_the_text(base, write):
    text = write("a.txt", "哈尔滨是黑龙江的省会😀。\n" * 20)
    arguments = ["mask", text, "--base", base, "--names", sample.NAMES]
    printed = subprocess.run(
        [sys.executable, "-m", "ernie_kit", *arguments],
        env=os.environ | {"PYTHONIOENCODING": "gbk"},
        capture_output=True,
        check=True,
    ).stdout.decode("gbk")
    assert "[[哈尔滨]]" in printed and "\\U0001f600" in printed
