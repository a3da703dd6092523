import pytest

import ernie_kit
from ernie_kit.model.featurizer import ID, SEGMENT, Featurizer
from kg.linking.contract import Mention


def test_a_pair_is_laid_out_as_its_tokenizer_does(tokenizer, pretrained):
    texts = ["Harbin is a city", "哈尔滨"]
    featurizer = Featurizer(tokenizer)
    row = featurizer.row(*(text.tokens for text in featurizer.read(texts)))
    expected = pretrained(*texts, return_token_type_ids=True)
    assert row[:, ID].tolist() == expected["input_ids"]
    assert row[:, SEGMENT].tolist() == expected["token_type_ids"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_longer_of_two_given_links_wins_in_any_order(fused, order):
    model = ernie_kit.load(fused.model)
    first, second = model.network.entities.ids[:2]
    links = [Mention(0, 7, first, 1.0), Mention(0, 13, second, 1.0)]
    [text] = model.featurizer.read(["Songhua River flows"], [links[::order]])
    assert text.mentions == [links[1]]
