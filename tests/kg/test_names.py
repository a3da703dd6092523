import gzip

import pytest

from kg.errors import InputError
from kg.names import read_names

PLAIN = {"北京": ["北京"], "New York": ["New York"]}
KEYED = {"Q1": ["Boston", "Boston, MA"], "Q2": ["300"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "北京\nNew York\n", PLAIN),
        ("a.txt", "\ufeff北京\r\r\u3000New York \t\r", PLAIN),
        ("a.txt", "Name\r\n北京\r\nNew York", PLAIN),
        ("a.txt", "北京\t 12\nNew York\t3\n", PLAIN),
        ("a.tsv", '"北京"\t1.2E+02\n"New York"\t"3"\n', PLAIN),
        ("a.txt", "北京,12\nNew York,3\n", PLAIN),
        ("a.txt", "My places\n\nTerm\tCount\n北京\t12\nNew York\t\n", PLAIN),
        ("a.csv", "词频;词语\n12;北京\n3;New York\n", PLAIN),
        ("a.txt.gz", gzip.compress("北京\nNew York\n".encode(), mtime=0), PLAIN),
        ("a.tsv", "Q1\tBoston\tBoston, MA\nQ2\t300\n", KEYED),
        ("a.csv", 'ID,Name,Alias\nQ1,Boston,"Boston, MA"\nQ2,300,\n', KEYED),
        ("a.txt", "name,type\n北京,city\nNew York,city\n", PLAIN),
        ("a.csv", ",name\n0,北京\n1,New York\n", PLAIN),
        ("a.tsv", "Q35120\tentity\n", {"Q35120": ["entity"]}),
        ("a.tsv", "Q1\t1917\nQ2\t300\n", {"Q1": ["1917"], "Q2": ["300"]}),
        ("a.tsv", "7\tBond\n7\t007\n", {"7": ["Bond", "007"]}),
        ("a.txt", "Boston, MA\nParis, Texas\n", {name: [name] for name in ("Boston, MA", "Paris, Texas")}),
        ("a.txt", 'NA\nnull\n007\n"Weird Al" Y\n', {n: [n] for n in ("NA", "null", "007", '"Weird Al" Y')}),
    ],
)
def test_reads_each_form_as_people_save_it(write, name, content, expected):
    assert read_names(write(name, content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "holds no names"),
        ("a\t1\nb\t2\nc\tParis\n", "line 3: 'Paris' does not fit"),
        ("name,type\nBoston, MA,city\n", "line 2 has more cells"),
        ("Rome\nParis\tCity of Light\n", "line 1: 'Rome' does not fit"),
        ("北京".encode("gbk"), "names.txt is not utf-8 .* --encoding gb18030"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_names(write("names.txt", content))


def test_reads_the_real_lists(data):
    places = read_names(data / "zh/thuocl/THUOCL_diming.txt.gz")
    assert next(iter(places)) == "中国" and "柴塔村" in places and len(places) == 44_804
    assert all(len(read_names(file)) > 1000 for file in (data / "zh/thuocl").glob("THUOCL_*"))
    wikidata = read_names(data / "en/wikidata/names.tsv.gz")
    assert len(wikidata) == 22_231 and "300" in wikidata["Q131390"]
