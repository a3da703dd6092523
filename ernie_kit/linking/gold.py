"""Reading a file of gold links, and the report of `link --gold`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ernie_kit.config import CorpusConfig
from ernie_kit.corpus.table_options import text_options
from kg.errors import InputError
from kg.linking.contract import Mention
from kg.linking.dictionary import longest_matches
from kg.linking.scoring import Gold, commonest_errors, score
from kg.names import Names
from kg.table import read_table
from kg.table.contents import report_reading


def read_gold(file: Path, config: CorpusConfig) -> tuple[list[str], list[Gold]]:
    """The text of each document, and its gold links."""
    table = read_table(file, text_options(config))
    texts = []
    golds = []
    for number, record in table.records():
        try:
            text = record[config.text_field]
            gold = Gold.from_record(record)
            if not isinstance(text, str):
                raise TypeError(f"'{config.text_field}' is not a string")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{table.place(number)}: expected an object with a text, and with `mentions` of start, end "
                f"and entity, or `labels` of span and entity_id ({error!r})."
            ) from error
        if (last := max((link.end for link in gold.allowed), default=0)) > len(text):
            raise InputError(
                f"{table.place(number)}: a mention ends at {last}, but the text has {len(text)} characters. "
                "Count the offsets in characters, and not in bytes."
            )
        texts.append(text)
        golds.append(gold)
    report_reading(file, f"{table.form} with the text in '{config.text_field}'", f"{len(texts):,} documents")
    return texts, golds


def gold_report(
    texts: Sequence[str],
    golds: Sequence[Gold],
    mentions: Sequence[Sequence[Mention]],
    names: Names | None,
    entities: Collection[str],
) -> dict[str, Any]:
    """The scores, those of the spans alone and of the plain dictionary, and the commonest errors.

    Without `names` there is no dictionary, and recall counts the gold links to any of the `entities`.
    """
    known = names or set(entities)
    spans = [gold.spans_only() for gold in golds]
    if not any(gold.has_ids for gold in golds):
        golds = spans
    report: dict[str, Any] = score(zip(mentions, golds, strict=True), known)
    report["spans"] = score(zip(mentions, spans, strict=True), known)
    if names:
        report["dictionary"] = score(zip(longest_matches(names, texts), golds, strict=True), known)
    report["errors"] = commonest_errors(zip(texts, mentions, golds, strict=True), known)
    return report
