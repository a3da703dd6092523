"""Which objectives run at each step."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from ernie_kit.config import Recipe, StageConfig
from ernie_kit.objectives import budgets
from ernie_kit.objectives.budgets import Steps
from ernie_kit.objectives.contract import Objective, ObjectiveSetting
from ernie_kit.objectives.mlm import MaskedTokens
from ernie_kit.plugins import objective_class
from ernie_kit.progress import log
from kg.errors import InputError
from masking.spans import Ints


@dataclass(frozen=True)
class Stage:
    leads: Steps
    """The number of steps that each objective leads. The lead objective of a step sets its task embedding."""
    teams: dict[str, dict[str, Objective]]
    """For each lead objective, the objectives that share its forward pass. The lead comes first."""
    strategy: str
    entities: bool = True
    """Whether a knowledge model is shown its entities."""

    @property
    def steps(self) -> int:
        return sum(self.leads.values())

    @cached_property
    def turns(self) -> Ints:
        """For each step of the stage, the index in `leads` of its lead objective."""
        return budgets.interleave(list(self.leads.values()))


@dataclass(frozen=True)
class Schedule:
    stages: list[Stage]
    objectives: dict[str, Objective]
    known: Sequence[str] = ()

    @classmethod
    def plan(cls, setting: ObjectiveSetting, steps: int, known: Sequence[str] = ()) -> "Schedule":
        """Divide `steps` between the stages and the objectives.

        An earlier run trained the `known` objectives.
        """
        recipe = setting.recipe
        objectives = _trainable_objectives(setting)
        stages = []
        introduced = {name for name in known if name in objectives}
        # Fusing entities into a randomly initialised model stalls the language model, so fusion starts later.
        delays_fusion = bool(setting.shape.fusion and recipe.scratch)
        text_steps = int(steps * recipe.fusion.text_share)
        if delays_fusion and not recipe.written_steps and text_steps:
            text_objectives = {name: task for name, task in objectives.items() if not task.needs_entities}
            if lead := next(iter(text_objectives), None):
                teams = {lead: _team(lead, text_objectives, recipe, set())}
                stages.append(Stage({lead: text_steps}, teams, recipe.masking.strategy, entities=False))
                steps -= text_steps
        known_objectives = [name for name in objectives if name in introduced]
        for leads, strategy in _stage_steps(recipe, objectives, steps, known_objectives):
            introduced |= leads.keys()
            leads = {name: count for name, count in leads.items() if count}
            stage_objectives = _with_masking_strategy(strategy, objectives)
            teams = {lead: _team(lead, stage_objectives, recipe, introduced) for lead in leads}
            if leads:
                stages.append(Stage(leads, teams, strategy or recipe.masking.strategy))
        first_objectives = [objective for team in stages[0].teams.values() for objective in team.values()]
        starts_with_entities = any(objective.needs_entities for objective in first_objectives)
        if delays_fusion and recipe.written_steps and len(stages) > 1 and not starts_with_entities:
            stages[0] = replace(stages[0], entities=False)
        return cls(stages, objectives, known)

    @cached_property
    def ends(self) -> list[int]:
        return list(accumulate(stage.steps for stage in self.stages))

    @property
    def trained(self) -> list[str]:
        """The objectives that some step runs."""
        teams = [team for stage in self.stages for team in stage.teams.values()]
        return [name for name in self.objectives if any(name in team for team in teams)]

    def at(self, step: int) -> tuple[Stage, str]:
        """The stage and the lead objective of a step, counted from 0."""
        index = bisect_right(self.ends, step)
        stage = self.stages[index]
        return stage, list(stage.leads)[stage.turns[step - self.ends[index]]]


def _trainable_objectives(setting: ObjectiveSetting) -> dict[str, Objective]:
    recipe = setting.recipe
    objectives = {}
    for name in filter(recipe.objectives.get, recipe.objectives):
        objective = objective_class(name)(replace(setting, name=name))
        if not (obstacle := objective.obstacle()):
            objectives[name] = objective
        elif name in recipe.optional:
            log.warning("The %s objective is left out: %s.", name, obstacle)
        else:
            raise InputError(f"The {name} objective cannot be trained: {obstacle}.")
    if not objectives:
        raise InputError("No objective is left to train. Give one a weight, such as --set objectives.mlm=1.")
    return objectives


def _stage_steps(
    recipe: Recipe, objectives: dict[str, Objective], steps: int, known: list[str]
) -> list[tuple[Steps, str | None]]:
    """For each stage, return the steps that each objective leads, and its masking strategy, if any."""
    kind = recipe.schedule.kind
    stage_configs = recipe.stages
    if recipe.written_steps:
        counts = iter(
            budgets.apportion(steps, [count for stage in stage_configs for count in stage.steps.values()])
        )
        return [({name: next(counts) for name in stage.steps}, stage.strategy) for stage in stage_configs]
    weights = {name: recipe.schedule.budgets.get(name, 1.0) for name in objectives}
    if kind in ("joint", "multitask"):
        if kind == "joint":
            first = next(iter(objectives))
            row_builder = _row_builder(objectives)
            weights = {
                name: weight
                for name, weight in weights.items()
                if name == first or (objectives[name].rearranges and name != row_builder)
            }
        sizes = budgets.apportion(steps, [stage.share for stage in stage_configs])
        return [
            (budgets.share_out(size, weights), stage.strategy)
            for size, stage in zip(sizes, stage_configs, strict=True)
        ]
    if stage_configs != [StageConfig()]:
        raise InputError(
            f"A {kind} schedule makes its own stages. To write them yourself, give each its `steps`."
        )
    if weights.keys() <= set(known):
        raise InputError(
            f"{recipe.from_run} has learned all of these tasks. Add one, such as --relevance FILE or --set "
            "objectives.NAME=1. To train it further as it is, give its model as --base."
        )
    replay = 0 if kind == "sequential" else recipe.schedule.replay
    return [(leads, None) for leads in budgets.continual(steps, weights, replay, known)]


def _row_builder(objectives: dict[str, Objective]) -> str | None:
    """Return the objective that builds the rows for the first objective's steps in a joint schedule."""
    return next((name for name, objective in objectives.items() if objective.rearranges), None)


def _team(
    lead: str, objectives: dict[str, Objective], recipe: Recipe, introduced: set[str]
) -> dict[str, Objective]:
    """Return the objectives that share the forward pass of `lead`, with the lead first."""
    names = [name for name, objective in objectives.items() if not objective.rearranges]
    if recipe.schedule.kind == "sequential":
        names = []
    elif recipe.schedule.kind != "joint" or recipe.written_steps:
        names = [name for name in names if name in introduced]
    elif not objectives[lead].rearranges:
        names = [name for name in objectives if name in names or name == _row_builder(objectives)]
    return {name: objectives[name] for name in [lead, *names]}


def _with_masking_strategy(strategy: str | None, objectives: dict[str, Objective]) -> dict[str, Objective]:
    changed = dict(objectives)
    for name, objective in objectives.items():
        recipe = objective.setting.recipe
        if isinstance(objective, MaskedTokens) and strategy not in (None, recipe.masking.strategy):
            masking = recipe.masking.model_copy(update={"strategy": strategy, "options": {}})
            setting = replace(objective.setting, recipe=recipe.model_copy(update={"masking": masking}))
            changed[name] = type(objective)(setting)
    return changed
