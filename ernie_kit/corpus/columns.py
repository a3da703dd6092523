"""Which column of a task file has which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kg.errors import InputError


@dataclass(frozen=True)
class Columns:
    usual: Mapping[str, str]
    """For each role, patterns of its usual names, parted by `|`. An earlier one is preferred."""
    named: Mapping[str, str] = field(default_factory=dict)
    """The names that the user gave, which the file must have."""
    remembered: Mapping[str, str] = field(default_factory=dict)
    """Those that a model was trained with, which it need not."""

    def __post_init__(self) -> None:
        if unknown := self.named.keys() - self.usual.keys():
            raise InputError(f"This task has no {unknown.pop()} column, only {', '.join(self.usual)}.")

    def find(self, names: Sequence[str]) -> dict[str, str]:
        """Each role's column, where it has one."""
        chosen = {**self.remembered, **self.named}
        wishes = [(role, re.escape(name)) for role, name in chosen.items()]
        wishes += [
            (role, pattern)
            for role, own in self.usual.items()
            for pattern in (role if role in chosen else f"{own}|{role}").split("|")
        ]
        found: dict[str, str] = {}
        for role, pattern in wishes:
            for name in names:
                if (
                    role not in found
                    and name not in found.values()
                    and re.fullmatch(pattern, name.strip('" '), re.IGNORECASE)
                ):
                    found[role] = name
        return found

    def require_named(self, names: Sequence[str], place: object) -> None:
        have = {name.strip('" ').lower() for name in names}
        if absent := [name for name in self.named.values() if name.lower() not in have]:
            raise InputError(
                f"{place} has no column '{absent[0]}'. It has {', '.join(names) or 'no header'}."
            )
