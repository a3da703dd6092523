from rare_masking import rare

from masking import check_strategy


def test_keeps_the_contract():
    check_strategy(rare, whole_entities=True)
