from ernie_kit import check_objective


def test_it_keeps_the_contract():
    check_objective("word_boundaries:WordBoundaries")
