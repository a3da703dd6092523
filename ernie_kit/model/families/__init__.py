"""The encoder families that can be a base. Each is described in one file, and listed here."""

from ernie_kit.model.families.bert import BERT
from ernie_kit.model.families.ernie import ERNIE
from ernie_kit.model.families.family import Family
from ernie_kit.model.families.nezha import NEZHA

FAMILIES: dict[str, Family] = {family.model_type: family for family in (BERT, ERNIE, NEZHA)}
