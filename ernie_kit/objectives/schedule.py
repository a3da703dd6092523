"""Which objectives run at each step."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate

from ernie_kit.config import Recipe
from ernie_kit.corpus.store import Split
from ernie_kit.objectives.contract import Objective, Setting
from ernie_kit.progress import log
from kg.errors import InputError
from masking import load_plugin


@dataclass(frozen=True)
class Stage:
    steps: int
    strategy: str
    objectives: dict[str, Objective]
    """They share each forward pass. The first leads: the stage's steps are counted under its name."""


@dataclass(frozen=True)
class Schedule:
    stages: list[Stage]

    @classmethod
    def plan(cls, recipe: Recipe, setting: Setting, steps: int, split: Split) -> "Schedule":
        """Share `steps` between the recipe's stages, leaving out objectives that the data cannot feed."""
        kinds = {}
        for name in filter(recipe.objectives.get, recipe.objectives):
            kind = load_plugin("ernie_kit.objectives", name)
            if obstacle := kind(setting).obstacle(split):
                log.warning("The %s objective is left out: %s.", name, obstacle)
            else:
                kinds[name] = kind
        if not kinds:
            raise InputError(
                "No objective is left to train. Give one a weight, such as --set objectives.mlm=1."
            )
        if sum(kind.rearranges for kind in kinds.values()) > 1:
            raise InputError(f"Only one of the objectives {', '.join(kinds)} may lay out the rows.")

        shares = list(accumulate(stage.share for stage in recipe.stages))
        ends = [round(steps * share / shares[-1]) for share in shares]
        stages = []
        for stage, start, end in zip(recipe.stages, [0, *ends], ends, strict=False):
            masking = setting.masking
            if stage.strategy not in (None, masking.strategy):
                masking = masking.model_copy(update={"strategy": stage.strategy, "options": {}})
            objectives = {name: kind(replace(setting, masking=masking)) for name, kind in kinds.items()}
            stages.append(Stage(end - start, masking.strategy, objectives))
        return cls(stages)

    def at(self, step: int) -> Stage:
        """The stage of a step, counted from 0."""
        return self.stages[bisect_right(list(accumulate(stage.steps for stage in self.stages)), step)]

    @property
    def heads(self) -> set[str]:
        return {head for stage in self.stages for task in stage.objectives.values() for head in task.heads}
