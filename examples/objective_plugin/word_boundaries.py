"""A pretraining task in a package of its own: does a word open at this token?"""

import numpy as np

from ernie_kit import Objective, Targets
from ernie_kit.objectives.rows import Rows


class WordBoundaries(Objective):
    classes = 2

    def build(self, rows: Rows, rng: np.random.Generator) -> tuple[Rows, Targets]:
        opens = np.isin(rows.text, rows.stream().words[:, 0])
        return rows, Targets(rows.text, opens.astype(np.int64))
