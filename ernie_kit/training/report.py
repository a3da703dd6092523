"""A run's `report.html`, from what its folder holds."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from ernie_kit.corpus.linkers import load_linker
from ernie_kit.corpus.store import Store
from ernie_kit.folders import is_claimed
from ernie_kit.model.pretrained import Base
from ernie_kit.pages import keep_fuller_page, write_page
from ernie_kit.pages.charts import Chart, entity_map, line_chart
from ernie_kit.progress import log
from ernie_kit.recipes import read_yaml
from ernie_kit.text.tokenizer import Tokenizer
from ernie_kit.training import samples
from ernie_kit.training.metrics import Record
from ernie_kit.training.run import Run
from masking import load_strategy, strategies

DRAWN_ENTITIES = 300


def leave_finished(run: Run) -> None:
    """Only a report that is missing is written, and only if the disk allows it."""
    log.info("%s is finished already.", run.folder)
    if run.is_started and not (run.folder / "report.html").exists():
        try:
            write_report(run)
        except OSError as error:
            log.warning("It has no report, and none can be written: %s", error)


def write_report(run: Run, store: Path | None = None) -> Path:
    """`store` is the run's prepared corpus, if the caller knows where that is now."""
    records, ends = run.metrics, run.stage_ends
    values: dict[str, Any] = dict.fromkeys(("coverage", "masked", "links", "dots"))
    steps, pretrains = int(records[-1]["step"]) if records else 0, is_claimed(run.folder, "run")
    speed = np.median([record["tokens_per_second"] for record in records] or [0])
    if pretrains and Store.is_at(folder := store or Path(run.store_paths[0])):
        values |= _corpus(run, Store.open(folder))
    elif pretrains:
        keep_fuller_page(run.folder, "the run's prepared corpus")
    if run.model.exists() and not records:
        keep_fuller_page(run.folder, str(run.metrics_file))
    settings = _without_folders(read_yaml(run.folder / "config.yaml"))
    return write_page(
        run.folder,
        "run.html",
        title=run.folder.resolve().name,
        summary=f"{steps:,} steps{'' if run.model.exists() else ' so far'}, at {speed:,.0f} tokens a second.",
        scores=run.held_out_scores(),
        charts=_charts(records, ends, pretrains) if records else [],
        forgetting=run.forgetting(),
        staged=len(ends) > 1,
        config=yaml.safe_dump(settings, allow_unicode=True, sort_keys=False),
        **values,
    )


def _without_folders(value: Any) -> Any:
    """A report gets shared, so it shows only the last part of each path."""
    if isinstance(value, dict):
        return {key: _without_folders(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_without_folders(inner) for inner in value]
    if isinstance(value, str):
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute():
                return f"…/{path.name}"
    return value


def _charts(records: Sequence[Record], ends: Sequence[int], pretrains: bool) -> list[Chart]:
    def series(key: str) -> list[tuple[float, float]]:
        before = records[0].get(f"before/{key.removeprefix('validation/')}") if "validation/" in key else None
        opening = [] if before is None else [(0.0, before)]
        return opening + [(record["step"], record[key]) for record in records if key in record]

    keys = list(dict.fromkeys(key for record in records for key in record))
    names = [key.removeprefix("loss/") for key in keys if key.startswith("loss/")]
    drawn = {
        f"{name} loss": {"training": series(f"loss/{name}"), "held out": series(f"validation/{name}")}
        for name in names
    }
    others = [key for key in keys if key.startswith("validation/") and key.split("/")[1] not in names]
    drawn["Held-out loss at each level" if pretrains else "Scores"] = {
        key.split("/")[1]: series(key) for key in others
    }
    drawn["Speed"] = {"tokens a second": series("tokens_per_second")[len(records) > 1 :]}
    last = records[-1]["step"]
    return [
        line_chart(title, own, [end for end in ends[:-1] if end < last], last)
        for title, own in drawn.items()
        if own
    ]


def _corpus(run: Run, store: Store) -> dict[str, Any]:
    tokenizer, split, masking = (
        Tokenizer.from_pretrained(str(store.tokenizer_folder)),
        store.train,
        run.recipe.masking,
    )
    # A folder cannot make us import a module, so its own strategy and linker are not shown.
    passages, masked = samples.sample_passages(split), []
    names = [stage.strategy or masking.strategy for stage in run.recipe.stages]
    if all(hasattr(strategies, name) for name in names):
        used = cycle(masking.load() if name == masking.strategy else load_strategy(name) for name in names)
        masked = [samples.masked_sample(split, tokenizer, own, next(used), masking.rate) for own in passages]
    coverage = store.coverage
    values: dict[str, Any] = {
        "coverage": f"{coverage.documents:,} documents and {coverage.tokens:,} tokens. Entities cover "
        f"{sum(coverage.of('entity').values()):.1%} of the tokens, and phrases "
        f"{sum(coverage.of('phrase').values()):.1%}. "
        f"{coverage.links:,} mentions are linked.",
        "masked": masked,
        "levels": sorted({kind for parts in masked for _, kind, _ in parts if kind}),
    }
    if not len(split.mentions) or ":" in store.fingerprint["linker"]:
        return values
    ids = load_linker(store.folder).entities
    values["linked"] = [samples.linked_sample(split, tokenizer, own, ids) for own in passages]
    values["links"] = [[link, f"{count:,}"] for link, count in list(coverage.commonest_links.items())[:15]]
    if run.model.exists() and (base := Base(str(run.model))).entities:
        indexes, names = samples.commonest_entities(split, tokenizer, DRAWN_ENTITIES)
        table = base.load()[0].encoder.entity_table
        assert table
        values["dots"] = entity_map(
            names, table(table.entities.rows([ids[i] for i in indexes])).detach().numpy()
        )
    return values
