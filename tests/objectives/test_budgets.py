from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_kit import InputError
from ernie_kit.objectives.budgets import continual, interleave, share_out

WEIGHTS = st.lists(st.floats(0.05, 20), min_size=1, max_size=9).map(
    lambda values: dict(zip("abcdefghi", values, strict=False))
)


@pytest.mark.parametrize("replay", [10_000, None])
def test_four_tasks_of_50k_give_the_papers_table(replay):
    assert continual(200_000, dict.fromkeys("abcd", 1), replay) == [
        {"a": 20_000},
        {"a": 10_000, "b": 30_000},
        {"a": 10_000, "b": 10_000, "c": 40_000},
        {"a": 10_000, "b": 10_000, "c": 10_000, "d": 50_000},
    ]


@given(st.integers(1, 10**7), WEIGHTS, st.sampled_from([None, 0]))
def test_every_task_gets_exactly_its_budget(total, weights, replay):
    budgets = share_out(total, weights)
    stages = continual(total, weights, replay)
    assert sum(map(Counter, stages), Counter()) == +Counter(budgets) and sum(budgets.values()) == total
    assert all(
        abs(budgets[name] - total * weight / sum(weights.values())) <= 1 for name, weight in weights.items()
    )
    assert [list(stage) for stage in stages] == [list(weights)[:end] for end in range(1, len(weights) + 1)]


@given(st.integers(1, 10**6), WEIGHTS, st.integers(1, 7))
def test_a_continued_run_replays_the_known_tasks_within_its_total(total, weights, count):
    known = [str(number) for number in range(count)]
    stages = continual(total, dict.fromkeys(known, 1) | weights, None, known)
    assert sum(sum(stage.values()) for stage in stages) == total and len(stages) == len(weights)
    assert len({stage[name] for stage in stages for name in known}) == 1
    assert min(min(stage.values()) for stage in stages) >= 0


def test_a_replay_that_eats_a_budget_is_refused():
    with pytest.raises(InputError, match="leaves a no step"):
        continual(90, dict.fromkeys("abc", 1), 15)


@given(st.lists(st.integers(1, 200), min_size=1, max_size=8))
def test_turns_are_exact_and_spread_evenly(counts):
    turns = interleave(counts)
    assert np.bincount(turns).tolist() == counts
    for task, count in enumerate(counts):
        due = np.arange(1, len(turns) + 1) * count / len(turns)
        assert np.abs(np.cumsum(turns == task) - due).max() <= len(counts)
