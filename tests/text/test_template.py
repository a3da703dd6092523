import numpy as np
import pytest

from masking.spans import positions

ROWS = [["the river"], ["长江", "the long river"], ["a"], ["the city is old", "黄河"]]


@pytest.mark.parametrize("rows", [ROWS[:1], ROWS[1:2], ROWS], ids=["one segment", "two segments", "mixed"])
def test_rows_are_laid_out_as_a_bert_tokenizer_does(pretrained, tokenizer, rows):
    segments = [tokenizer.encode(text).ids for row in rows for text in row]
    sizes = np.array([len(segment) for segment in segments])
    opens_row = np.array([index == 0 for row in rows for index in range(len(row))])
    layout = tokenizer.template.lay_out(sizes, opens_row)
    layout.ids[positions(layout.text_spans)] = np.concatenate(segments)

    expected = [pretrained(*row, return_token_type_ids=True) for row in rows]
    assert layout.ids.tolist() == [token for row in expected for token in row.input_ids]
    assert layout.segments.tolist() == [segment for row in expected for segment in row.token_type_ids]
    assert layout.lengths.tolist() == [len(row.input_ids) for row in expected]


@pytest.mark.parametrize("segments", [1, 2])
def test_a_row_has_room_for_all_but_its_special_tokens(pretrained, tokenizer, segments):
    special_tokens = pretrained.num_special_tokens_to_add(pair=segments == 2)
    assert tokenizer.template.room(16, segments) == 16 - special_tokens


def test_each_text_starts_where_a_bert_tokenizer_puts_it(pretrained, tokenizer):
    sequence_ids = pretrained("the river", "长江").sequence_ids()
    assert tokenizer.template.text_start() == sequence_ids.index(0)
    assert tokenizer.template.text_start(sequence_ids.count(0)) == sequence_ids.index(1)


def test_given_segment_ids_replace_the_default_ones(tokenizer):
    layout = tokenizer.template.lay_out(
        np.array([1, 2, 1]), np.array([True, False, False]), np.array([1, 1, 0])
    )
    assert layout.segments.tolist() == [1, 1, 1, 1, 1, 1, 0, 0]
