"""The `ernie-kit` command. Slow imports are made inside the commands, so that `--help` is quick."""

import gc
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

import ernie_kit
from ernie_kit.cli import finetuning, kg, normalizing, options, pretraining, preview, study
from ernie_kit.cli.display import out as console
from ernie_kit.cli.display import show_masks
from ernie_kit.cli.messages import reported, tolerate_any_encoding

NEXT_STEPS = """
A model of this size and this little text only shows that the job runs. Next, with your own text and names,
see what would be hidden, and then train (for English, take google-bert/bert-base-uncased):

  {program} mask my.txt --base google-bert/bert-base-chinese --names names.txt
  {program} pretrain ernie-1 --base google-bert/bert-base-chinese --corpus my.txt --names names.txt --out run
"""


class Command(TyperCommand):
    """A command that refuses a repeated option if the option takes one value.

    Typer would silently keep only the last value.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count == 1 or not isinstance(option, TyperOption) or option.multiple:
                continue
            is_plain_flag = option.is_flag and not option.secondary_opts
            if not is_plain_flag:
                names = " or ".join([*option.opts, *option.secondary_opts])
                ctx.fail(f"{names} is given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Knowledge-enhanced pretraining of BERT encoders, in Chinese and English.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (pretraining, preview, normalizing, finetuning, study):
    app.add_typer(group.app)
app.add_typer(kg.app, name="kg")
for group in (pretraining, preview, normalizing, finetuning, study, kg):
    for command in group.app.registered_commands:
        command.cls = Command


@app.command(cls=Command)
@reported
def demo(out: options.Out = Path("demo-run")) -> None:
    """Mask and train on a small built-in sample, in Chinese and English. Nothing is downloaded."""
    from itertools import islice

    from ernie_kit import sample

    run = ernie_kit.demo(out)
    documents = list(ernie_kit.mask(sample.CORPUS, base=run.model, names=sample.NAMES, rate=0.3))
    console.print("\nWhat knowledge masking hides in the model-written sample, at twice the usual rate:\n")
    show_masks(islice(documents, 4))
    console.print(f"\n{run.describe()}\n{NEXT_STEPS.format(program=_program())}")


def _program() -> str:
    """The command as the user must type it. After `make demo`, `ernie-kit` may not be on the PATH."""
    return "ernie-kit" if shutil.which("ernie-kit") else sys.argv[0]


def main() -> None:
    # Reading a text makes many small lists. With the default threshold, the garbage collector would run very
    # often, and would scan all of torch's objects again and again.
    gc.set_threshold(200_000)
    tolerate_any_encoding()
    app(args=options.spread_corpus(sys.argv[1:]), prog_name="ernie-kit")
