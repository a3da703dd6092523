import pytest

import ernie_kit

CITIES = ["Harbin", "Paris", "Cairo", "哈尔滨", "London", "北京"]
RIVERS = ["Nile", "长江", "Thames", "Seine"]


def _rows(task):
    for city in CITIES:
        for river in RIVERS:
            for flipped in (False, True):
                text = f"the {river} and {city}" if flipped else f"{city} is on the {river}"
                at, near = text.index(city), text.index(river)
                spans = [[at, at + len(city), "city"], [near, near + len(river), "river"]]
                yield {
                    "classify": {"text": text, "label": "and" if flipped else "on"},
                    "tag": {"text": text, "spans": spans},
                    "span": {"context": text, "question": "which city", "answers": [city]},
                    "typing": {
                        "sent": text,
                        "start": spans[flipped][0],
                        "end": spans[flipped][1],
                        "labels": [spans[flipped][2], "place"],
                    },
                    "relation": {
                        "text": text,
                        "h": {"pos": spans[0][:2]},
                        "t": {"pos": spans[1][:2]},
                        "relation": "NA" if flipped else "on",
                    },
                    "generate": {"source": text, "target": river},
                }[task]


@pytest.fixture(scope="session")
def rows():
    """A small task that a tiny model can learn."""
    return lambda task: list(_rows(task))


@pytest.fixture
def tune(base, rows, write, tmp_path):
    def tune(task, train=None, out="tuned", model=base, **options):
        train = train or write(f"{task}.jsonl", rows(task))
        settings = {
            "epochs": 1,
            "batch_size": 16,
            "lr": 5e-3,
            "head_boost": 1,
            "runtime": {"device": "cpu", "precision": "fp32"},
        } | options
        return ernie_kit.finetune(task, model, train, tmp_path / out, **settings)

    return tune
