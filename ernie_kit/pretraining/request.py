"""From what the user requested for to a checked recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ernie_kit.config import MaskingConfig, PathLike, Paths, Recipe, given
from ernie_kit.engine.metrics import tracker_classes
from ernie_kit.overrides import require_named
from ernie_kit.plugins import objective_class
from ernie_kit.pretraining.continuation import inherited_settings
from ernie_kit.pretraining.recipes import load_recipe
from ernie_kit.pretraining.run import PretrainingRun
from kg.errors import InputError
from masking import load_strategy

OPTIONS = {
    "base": "base",
    "scratch": "scratch",
    "names": "corpus.names",
    "graph": "corpus.graph",
    "titles": "corpus.titles",
    "linker": "corpus.linker",
    "vectors": "fusion.vectors",
    "spacy": "corpus.spacy",
    "relevance": "tasks.relevance",
    "discourse": "tasks.discourse",
    "dialogues": "tasks.dialogues",
    "from_run": "from_run",
    "encoding": "corpus.encoding",
    "text_field": "corpus.text_field",
    "steps": "training.steps",
    "batch_tokens": "training.batch_tokens",
    "max_length": "training.max_length",
    "lr": "training.lr",
    "seed": "training.seed",
    "save_every": "runtime.save_every",
    "workers": "runtime.workers",
    "cluster": "runtime.cluster",
}
"""The recipe's keys that have an option of their own."""


def read_recipe(
    variant: str,
    corpus: Paths | None,
    config: PathLike | None,
    overrides: Mapping[str, Any] | None,
    options: Mapping[str, Any],
) -> Recipe:
    """The recipe that the arguments of `pretrain` request. Its derived settings are still unset."""
    if unknown := options.keys() - {"trust", *OPTIONS}:
        raise InputError(f"There is no option '{unknown.pop()}'. The options are {', '.join(OPTIONS)}.")
    keys = {OPTIONS[name]: value for name, value in options.items() if name in OPTIONS}
    keys["corpus.paths"] = corpus or None
    requested = {**(overrides or {}), **given(keys)}
    recipe = load_recipe(variant, config, requested)
    named = [requested, options.get("trust")]
    require_named(recipe.model_dump(), named, config)
    if recipe.from_run:
        inherited = inherited_settings(PretrainingRun(Path(recipe.from_run).expanduser()), requested)
        require_named(inherited, named, recipe.from_run)
        recipe = load_recipe(variant, config, requested, inherited)
    _check_plugins(recipe)
    return recipe


def _check_plugins(recipe: Recipe) -> None:
    """A misspelt name should fail now, and not after the corpus has been prepared."""
    recipe.masking.load()
    for strategy in filter(None, (stage.strategy for stage in recipe.stages)):
        load_strategy(strategy)
    staged = {stage.strategy for stage in recipe.stages}
    if not staged & {None, recipe.masking.strategy} and recipe.masking.strategy != MaskingConfig().strategy:
        raise InputError(f"masking.strategy would do nothing: each stage of {recipe.variant} names its own.")
    for name in [*recipe.objectives, *recipe.schedule.budgets]:
        objective_class(name)
    tracker_classes(recipe.runtime.trackers)
