"""Tells the user how the files of a corpus were read. Each file is reported once."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ernie_kit.corpus.readers import CorpusFile
from ernie_kit.text.document import Document
from kg.table.contents import report_reading

MOST_LINES = 5
"""This many files get one log line each. All the other files share one line."""

log = logging.getLogger("ernie_kit.files")


class ReadingReport:
    def __init__(self, files: Sequence[Path]) -> None:
        self._reported_singly = set(files[:MOST_LINES])
        self._unread = set(files)
        self._waiting: dict[Path, str] = {}
        """The form of each file that has been opened, and not yet reported."""
        self._documents: Counter[Path] = Counter()
        self._reported: set[Path] = set()
        self._warnings = 0

    def watch(self, path: Path, file: CorpusFile) -> Iterator[Document]:
        """The file's documents. The first time that they are read to their end, the file is reported."""
        if path not in self._reported and path not in self._waiting:
            self._waiting[path] = file.form
            self._warn(file.warning)
        count = 0
        for count, document in enumerate(file.documents, 1):
            self._documents[path] = count
            yield document
        self._unread.discard(path)
        if path in self._reported_singly and path in self._waiting:
            self._report([path])
        if not self._unread:
            self.finish()

    def finish(self) -> None:
        """Report what is left. A caller that reads only a sample of the corpus calls this after it."""
        for path in [path for path in self._waiting if path in self._reported_singly]:
            self._report([path])
        if self._waiting:
            self._report(list(self._waiting))

    def _warn(self, warning: str | None) -> None:
        if warning and self._warnings < MOST_LINES:
            self._warnings += 1
            log.warning("%s", warning)

    def _report(self, paths: list[Path]) -> None:
        forms = Counter(self._waiting.pop(path) for path in paths)
        self._reported.update(paths)
        documents = f"{sum(self._documents[path] for path in paths):,} documents"
        if not self._unread.isdisjoint(paths):
            documents = f"a sample of {documents}"
        if len(paths) == 1:
            report_reading(paths[0], *forms, documents)
        else:
            counted = "; ".join(f"{count:,} as {form}" for form, count in forms.most_common())
            log.info("Read %s more files: %s; %s.", f"{len(paths):,}", counted, documents)
