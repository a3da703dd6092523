"""The tasks by name."""

from ernie_kit.finetuning.tasks.classify import Classify
from ernie_kit.finetuning.tasks.generate import Generate
from ernie_kit.finetuning.tasks.mentions import Relation, Typing
from ernie_kit.finetuning.tasks.span import AnswerSpan
from ernie_kit.finetuning.tasks.tag import Tag
from ernie_kit.finetuning.tasks.task import Task
from kg.errors import InputError

TASKS: dict[str, type[Task]] = {
    "classify": Classify,
    "tag": Tag,
    "span": AnswerSpan,
    "typing": Typing,
    "relation": Relation,
    "generate": Generate,
}


def task_class(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"There is no task '{name}'. Choose from {', '.join(TASKS)}.")
    return TASKS[name]
