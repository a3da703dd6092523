"""Pretraining a comparison's variants at equal tokens, with what they have in common done once."""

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
from ernie_kit.study.design import CONTROL, Study
from kg.errors import InputError


def short_hash(*values: Any) -> str:
    return digest_values(values)[:10]


def model_key(run: PretrainingRun) -> str:
    """A hash of all of a finished run's model: weights, entity vectors, tokenizer and linker."""
    model = Base(str(run.model))
    return short_hash(model.fingerprint, model.featurizer_fingerprints)


class Arms:
    def __init__(self, study: Study, out: Path) -> None:
        """Every recipe is checked here, before any is trained."""
        self._study = study
        self._out = out
        named = study.model_dump(
            include={"base", "scratch", "names", "graph", "titles", "steps", "batch_tokens"}
        )
        self._shared = study.set | given({OPTIONS[key]: value or None for key, value in named.items()})
        if study.names:  # So that all see the same entities, whether or not they fuse them.
            self._shared.setdefault("corpus.linker", "evidence")
        self._sources: dict[str, TokenizedSource] = {}
        shared = self._recipe(CONTROL, {}).training
        for name, arm in study.variants.items():
            recipe = self._recipe(arm.variant or name, arm.set)
            if (recipe.training.steps, recipe.training.batch_tokens) != (shared.steps, shared.batch_tokens):
                raise InputError(
                    f"{name} sets its own steps or batch, but all variants train on equal tokens."
                )
            Inputs(recipe, out, self._source(recipe))

    def prepare(self) -> tuple[dict[str, PretrainingRun], list[Callable[[], PretrainingRun]]]:
        """Each arm's run, and the calls that train those. Arms that differ only in fine-tuning share one."""
        study = self._study
        runs = dict[str, PretrainingRun]()
        if study.start is not None:
            base = self._call(pretrain, "bert", study.start, self._out / "start")().model
            self._shared = {key: value for key, value in self._shared.items() if key != "scratch"} | {
                "base": str(base)
            }
        if not (study.steps and study.batch_tokens):
            control = study.variants[CONTROL]
            plan = self._call(
                plan_pretraining, control.variant or CONTROL, control.set, self._out / "runs" / CONTROL
            )()
            self._shared |= {
                f"training.{key}": plan["config"]["training"][key] for key in ("steps", "batch_tokens")
            }
        by_recipe = dict[str, PretrainingRun]()
        calls = []
        for name, arm in study.variants.items():
            if (key := repr(self._recipe(arm.variant or name, arm.set))) not in by_recipe:
                by_recipe[key] = PretrainingRun(self._out / "runs" / name)
                calls.append(self._call(pretrain, arm.variant or name, arm.set, by_recipe[key].folder))
            runs[name] = by_recipe[key]
        return runs, calls

    def _recipe(self, variant: str, keys: dict[str, Any]) -> Recipe:
        return read_recipe(variant, self._study.corpus, None, self._shared | keys, {})

    def _source(self, recipe: Recipe) -> TokenizedSource:
        if (key := repr(recipe.corpus)) not in self._sources:
            self._sources[key] = TokenizedSource(Source(recipe.corpus, self._out), self._study.base)
        return self._sources[key]

    def _call(
        self, function: Callable[..., Any], variant: str, keys: dict[str, Any], folder: Path
    ) -> Callable[[], Any]:
        """The call, once its corpus is prepared and its graph embedded."""
        recipe = self._recipe(variant, keys)
        if not (store := prepared_store(recipe.corpus)):
            source = self._source(recipe)
            runtime = recipe.runtime
            store = build_store(
                source, self._out / "data" / short_hash(source.fingerprint), runtime.workers, runtime.cluster
            )
            if (
                recipe.fusion.layers
                and (graph := recipe.corpus.graph and source.source.knowledge.graph)
                and not recipe.fusion.vectors
            ):
                vectors = (
                    self._out
                    / "vectors"
                    / short_hash(graph.fingerprint, recipe.fusion.transe, recipe.fusion.width)
                )
                EntitySource(recipe, graph, None).embed(vectors)
                keys = keys | {"fusion.vectors": str(vectors)}
        return partial(function, variant, store.folder, folder, overrides=self._shared | keys)
