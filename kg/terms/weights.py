"""The default weights, in log odds. `benchmarks/fit_normalizer.py` prints all of them but `TUNED_VECTORS`.

The features are those of `Evidence`. Several of them overlap, so a single weight says little by itself.
"""

WITHOUT_VECTORS = {
    "word_cosine": 5.27,
    "gram_cosine": 2.83,
    "term_covered": -5.47,
    "name_covered": 4.43,
    "exact": 2.73,
    "verbatim": 3.0,
    "name_size": 0.42,
    "nothing_extra": -1.35,
    "rarest_extra": -2.89,
    "extra_number": -2.92,
    "missing_number": -1.03,
    "missing": 5.64,
    "missing_necessary": -9.31,
    "extra_in_context": 3.63,
    "term_in_entity": 4.44,
    "main_name": 1.36,
    "name_count": 0.08,
    "consensus": 6.31,
}
WITH_VECTORS = {
    "word_cosine": 3.64,
    "gram_cosine": 1.44,
    "term_covered": -5.17,
    "name_covered": 3.83,
    "exact": 2.51,
    "verbatim": 3.0,
    "name_size": 0.5,
    "nothing_extra": -1.39,
    "rarest_extra": -3.45,
    "extra_number": -2.95,
    "missing_number": -1.2,
    "missing": 5.92,
    "missing_necessary": -9.44,
    "extra_in_context": 3.74,
    "term_in_entity": 3.7,
    "main_name": 1.15,
    "name_count": -0.04,
    "vector": 3.21,
    "consensus": 5.43,
}
"""These rank the candidates of a term."""

MATCH_WITHOUT_VECTORS = {"gram_cosine": 6.77, "bias": -2.0}
MATCH_WITH_VECTORS = {"gram_cosine": 4.76, "vector": 7.93, "bias": -6.73}
"""These say whether a term names any entity, from `Evidence.closeness`."""

MEMORY = {
    "alias_found": -0.41,
    "alias_gram_cosine": 1.23,
    "alias_term_covered": 1.69,
    "alias_covered": -0.27,
    "alias_exact": 2.77,
    "alias_count": 0.58,
    "alias_votes": 0.42,
    "entity_count": 0.19,
    "entity_seen": 0.05,
}
"""Training starts from these for the features of remembered terms."""

TUNED_VECTORS = {"vector": 8.0, "alias_vector": 2.0}
"""These are for an encoder that `finetune link` trained.

A run cannot fit them itself, because its encoder has already seen its terms. They were chosen with untrained
MiniLM, on held-out parts of the training files of BC5CDR and NCBI Disease.
"""
