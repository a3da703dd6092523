import pytest

RIVERS = {
    "Q1": ["Yangtze", "Long River"],
    "Q2": ["Yellow River"],
    "Q3": ["Songhua River"],
    "Q4": ["Pearl River"],
}


@pytest.fixture
def names(write):
    return write("names.tsv", "".join("\t".join([entity, *names]) + "\n" for entity, names in RIVERS.items()))
