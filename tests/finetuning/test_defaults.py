import pytest

from ernie_kit.finetuning.defaults import resolve
from ernie_kit.finetuning.settings import FinetuningSettings, TaskConfig
from ernie_kit.finetuning.tasks.catalogue import TASKS
from ernie_kit.model.shape import Shape


@pytest.mark.parametrize(
    ("task", "rows", "expected"),
    [
        ("tag", 25, (2, 30, 3e-5)),
        ("tag", 250, (4, 10, 3e-5)),
        ("tag", 2500, (16, 4, 6e-5)),
        ("classify", 2500, (16, 4, 3e-5)),
        ("classify", 200_000, (32, 3, 3e-5)),
    ],
)
def test_the_batch_size_epochs_and_rate_follow_the_task_and_its_rows(task, rows, expected):
    instance = TASKS[task](TaskConfig(name=task, max_length=64))
    settings = resolve(FinetuningSettings(), Shape.named("base", 100), instance, rows, {})
    assert (settings.batch_size, settings.epochs, settings.lr) == expected
