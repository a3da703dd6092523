"""The tasks by name."""

from ernie_kit.downstream.tasks.classify import Classify
from ernie_kit.downstream.tasks.generate import Generate
from ernie_kit.downstream.tasks.mentions import Relation, Typing
from ernie_kit.downstream.tasks.span import Span
from ernie_kit.downstream.tasks.tag import Tag
from ernie_kit.downstream.tasks.task import Task
from kg.errors import InputError

TASKS: dict[str, type[Task]] = {
    "classify": Classify,
    "tag": Tag,
    "span": Span,
    "typing": Typing,
    "relation": Relation,
    "generate": Generate,
}


def task_class(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"There is no task '{name}'. Choose from {', '.join(TASKS)}.")
    return TASKS[name]
