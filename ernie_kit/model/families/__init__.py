"""The encoder families that can be a base. Each is described in one file, and listed here."""

from ernie_kit.model.families.bert import BERT
from ernie_kit.model.families.distilbert import DISTILBERT
from ernie_kit.model.families.ernie import ERNIE
from ernie_kit.model.families.family import Family
from ernie_kit.model.families.modernbert import MODERNBERT
from ernie_kit.model.families.nezha import NEZHA
from ernie_kit.model.families.other import OTHER
from ernie_kit.model.families.roberta import CAMEMBERT, ROBERTA, XLM_ROBERTA

FAMILIES: dict[str, Family] = {
    family.model_type: family
    for family in (BERT, ERNIE, NEZHA, ROBERTA, XLM_ROBERTA, CAMEMBERT, DISTILBERT, MODERNBERT)
}
"""The native families, by their `model_type`."""


def family_of(model_type: str) -> Family:
    return FAMILIES.get(model_type, OTHER)
