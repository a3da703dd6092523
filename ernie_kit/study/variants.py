"""Pretraining the variants of a comparison, each on the same number of tokens.

Work that several variants share, such as preparing the corpus or embedding the graph, is done only once.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ernie_kit.config import Recipe, given
from ernie_kit.corpus.preparation import build_store, prepared_store
from ernie_kit.corpus.source import Source
from ernie_kit.corpus.tokenized_source import TokenizedSource
from ernie_kit.folders import digest_values
from ernie_kit.model.pretrained import Base
from ernie_kit.pretraining.dry_run import plan_pretraining
from ernie_kit.pretraining.entity_vectors import EntitySource
from ernie_kit.pretraining.inputs import Inputs
from ernie_kit.pretraining.job import pretrain
from ernie_kit.pretraining.request import OPTIONS, read_recipe
from ernie_kit.pretraining.run import PretrainingRun
from ernie_kit.study.design import CONTROL, Study, Variant
from kg.errors import InputError


def short_hash(*values: Any) -> str:
    return digest_values(values)[:10]


def model_key(run: PretrainingRun) -> str:
    """A hash of a finished run's whole model: its weights, entity vectors, tokenizer and linker."""
    model = Base(str(run.model))
    return short_hash(model.fingerprint, model.featurizer_fingerprints)


class VariantPlanner:
    """Decides which pretraining runs a study needs, and prepares the inputs of those runs."""

    def __init__(self, study: Study, out: Path) -> None:
        """Check every variant's recipe, so that a mistake shows before any training."""
        self._study = study
        self._out = out
        self._shared_keys = _shared_recipe_keys(study)
        self._sources: dict[str, TokenizedSource] = {}
        shared = self._recipe(CONTROL, {}).training
        for name, variant in study.variants.items():
            recipe = self._recipe(_recipe_name(name, variant), variant.set)
            if (recipe.training.steps, recipe.training.batch_tokens) != (shared.steps, shared.batch_tokens):
                raise InputError(
                    f"{name} sets its own steps or batch, but all variants train on equal tokens."
                )
            Inputs(recipe, out, self._source(recipe))

    def prepare(self) -> tuple[dict[str, PretrainingRun], list[Callable[[], PretrainingRun]]]:
        """Return the run of each variant, and the calls that train those runs.

        Variants that differ only in their fine-tuning share one run.
        """
        study = self._study
        if study.start is not None:
            self._train_starting_model(study.start)
        if not (study.steps and study.batch_tokens):
            self._share_budget_of_control()
        runs: dict[str, PretrainingRun] = {}
        runs_by_recipe: dict[str, PretrainingRun] = {}
        calls = []
        for name, variant in study.variants.items():
            recipe_name = _recipe_name(name, variant)
            recipe_key = repr(self._recipe(recipe_name, variant.set))
            if recipe_key not in runs_by_recipe:
                run = PretrainingRun(self._out / "runs" / name)
                runs_by_recipe[recipe_key] = run
                calls.append(self._prepare_call(pretrain, recipe_name, variant.set, run.folder))
            runs[name] = runs_by_recipe[recipe_key]
        return runs, calls

    def _train_starting_model(self, keys: dict[str, Any]) -> None:
        """Train the study's `start` run, and make its model the base of every variant."""
        train = self._prepare_call(pretrain, "bert", keys, self._out / "start")
        run = train()
        self._shared_keys.pop("scratch", None)
        self._shared_keys["base"] = str(run.model)

    def _share_budget_of_control(self) -> None:
        """Give every variant the steps and the batch size that are planned for the control."""
        control = self._study.variants[CONTROL]
        folder = self._out / "runs" / CONTROL
        make_plan = self._prepare_call(plan_pretraining, _recipe_name(CONTROL, control), control.set, folder)
        training = make_plan()["config"]["training"]
        for key in ("steps", "batch_tokens"):
            self._shared_keys[f"training.{key}"] = training[key]

    def _recipe(self, recipe_name: str, keys: dict[str, Any]) -> Recipe:
        return read_recipe(recipe_name, self._study.corpus, None, self._shared_keys | keys, {})

    def _source(self, recipe: Recipe) -> TokenizedSource:
        key = repr(recipe.corpus)
        if key not in self._sources:
            self._sources[key] = TokenizedSource(Source(recipe.corpus, self._out), self._study.base)
        return self._sources[key]

    def _prepare_call(
        self, function: Callable[..., Any], recipe_name: str, keys: dict[str, Any], folder: Path
    ) -> Callable[[], Any]:
        """Prepare the corpus and embed the graph now. Return `function` with its arguments filled in."""
        recipe = self._recipe(recipe_name, keys)
        store = prepared_store(recipe.corpus)
        if not store:
            source = self._source(recipe)
            store_folder = self._out / "data" / short_hash(source.fingerprint)
            store = build_store(source, store_folder, recipe.runtime.workers, recipe.runtime.cluster)
            if vectors := self._embed_graph(recipe, source):
                keys = keys | {"fusion.vectors": str(vectors)}
        return partial(function, recipe_name, store.folder, folder, overrides=self._shared_keys | keys)

    def _embed_graph(self, recipe: Recipe, source: TokenizedSource) -> Path | None:
        """If the recipe needs entity vectors from its graph, train them and return their folder."""
        if not (recipe.fusion.layers and recipe.corpus.graph):
            return None
        graph = source.source.knowledge.graph
        if not graph or recipe.fusion.vectors:
            return None
        folder = (
            self._out / "vectors" / short_hash(graph.fingerprint, recipe.fusion.transe, recipe.fusion.width)
        )
        EntitySource(recipe, graph, None).embed(folder)
        return folder


def _recipe_name(name: str, variant: Variant) -> str:
    """The built-in recipe that the study's variant `name` starts from."""
    return variant.variant or name


def _shared_recipe_keys(study: Study) -> dict[str, Any]:
    """The recipe keys that the study sets for all of its variants."""
    options = study.model_dump(
        include={"base", "scratch", "names", "graph", "titles", "steps", "batch_tokens"}
    )
    keys = study.set | given({OPTIONS[option]: value or None for option, value in options.items()})
    if study.names:
        # All variants use the linker, so that they see the same entities whether or not they fuse them.
        keys.setdefault("corpus.linker", "evidence")
    return keys
