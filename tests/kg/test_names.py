import gzip
import logging

import openpyxl
import pytest

from kg.errors import InputError
from kg.names import NamesOptions, read_names, read_names_files, write_names

PLAIN = {"北京": ["北京"], "New York": ["New York"]}
KEYED = {"Q1": ["Boston", "Boston, MA"], "Q2": ["300"]}
TERMS = {"C01": ["myocardial infarction", "heart attack", "MI"], "C02": ["kidney failure"]}
WORDS = {word: [word] for word in ("青河云平台", "边缘计算", "联邦学习")}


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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "medcat.csv",
            "cui,name,ontologies,name_status,type_ids\nC01,heart attack|MI,X,A,T047\n"
            "C01,myocardial infarction,X,P,T047\nC02,kidney failure,X,P,T047\n",
        ),
        ("a.tsv", "id\taliases\nC01\tmyocardial infarction|heart attack|MI\nC02\tkidney failure\n"),
        ("a.txt", "C01||myocardial infarction\nC01||heart attack\nC01||MI\nC02||kidney failure\n"),
        ("a.tsv", "C01\tmyocardial infarction\theart attack|MI\nC02\tkidney failure\n"),
        ("a.txt", "C01     myocardial infarction\nC01     heart attack\nC01     MI\nC02     kidney failure"),
        (
            "a.tsv",
            "# Terms\n# Made today\n\nDiseaseName\tDiseaseID\tParentIDs\tSynonyms\n"
            "myocardial infarction\tC01\tC00\theart attack|MI\nkidney failure\tC02\tC00\n",
        ),
        (
            "a.csv",
            "ICD-10 Code,Description,Synonym 1,Synonym 2\nC01,myocardial infarction,heart attack,MI\n"
            "C02,kidney failure,,\n",
        ),
        (
            "a.csv",
            "主要编码,疾病名称,别名\nC01,myocardial infarction,heart attack、MI\nC02,kidney failure,\n",
        ),
        (
            "a.jsonl",
            [
                {"concept_id": "C01", "canonical_name": "myocardial infarction", "aliases": TERMS["C01"][1:]},
                {"concept_id": "C02", "canonical_name": "kidney failure", "aliases": []},
            ],
        ),
    ],
)
def test_an_export_keeps_its_ids_and_synonyms(write, name, content):
    assert read_names(write(name, content)) == TERMS


@pytest.mark.parametrize("heading", ["synonyms", "Aliases", "alt_labels"])
@pytest.mark.parametrize(
    "cell",
    [
        *(f"heart attack{mark}MI" for mark in ("|", " || ", "; ", "；", "，", ",", "##", "\n")),
        "['heart attack', 'MI']",
    ],
)
def test_a_cell_of_synonyms_is_cut(write, heading, cell):
    content = f'id,name,{heading}\nC01,myocardial infarction,"{cell}"\nC02,kidney failure,\n'
    assert read_names(write("a.csv", content)) == TERMS


def test_a_comma_with_a_space_needs_a_setting(write):
    file = write("a.tsv", "id\tname\tsynonyms\nC01\tMI\tinfarction, myocardial\n")
    with pytest.raises(InputError, match="may be several names, or one name with a comma"):
        read_names(file)
    assert read_names(file, options=NamesOptions(separator="none"))["C01"][1:] == ["infarction, myocardial"]
    assert read_names(file, options=NamesOptions(separator="comma"))["C01"][1:] == [
        "infarction",
        "myocardial",
    ]


def test_the_umls_table_has_no_header_and_no_quoting(write):
    row = 'C0027051|ENG|P|L1|PF|S1|Y|A1||M1|D009203|MSH|MH|D009203|"Silent" infarction|0|N|256|\n'
    assert read_names(write("MRCONSO.RRF", row)) == {"C0027051": ['"Silent" infarction']}


def test_an_icd_order_file_gives_its_long_descriptions(write):
    line = f"00002 A000    1 {'Cholera, classical':<60} Cholera due to Vibrio cholerae\n"
    assert read_names(write("order.txt", line)) == {"A000": ["Cholera due to Vibrio cholerae"]}


@pytest.mark.parametrize(
    "content",
    [
        "青河云平台 3 nz\n边缘计算 5\n联邦学习\n",
        "青河云平台 3\n边缘计算 5\n联邦学习 20\n",
        "青河云平台 nz 3\n边缘计算 n 5 vn 2\n联邦学习\n",
        "青河云平台 nz\n边缘计算\n联邦学习\n",
        "青河云平台\t3\tnz\n边缘计算\t5\n联邦学习\n",
        "青河云平台,nz,3\n边缘计算,n,5\n联邦学习,n,1\n",
    ],
)
def test_a_segmenters_dictionary_gives_its_words(write, content):
    assert read_names(write("userdict.txt", content)) == WORDS


@pytest.mark.parametrize(
    "names",
    [
        ["Word", "Excel", "Outlook"],
        ["Windows 10", "Apollo 11", "Boeing 747"],
        ["小米 14", "华为", "维生素 c", "苹果"],
        ["B12 deficiency", "H1N1 flu"],
        ["#MeToo", "Paris"],
    ],
)
def test_a_list_of_names_stays_whole(write, names):
    assert list(read_names(write("a.txt", "\n".join(["# My list", *names])))) == names


def test_a_quoted_cell_may_hold_a_line_break(write):
    content = 'id,name,description\nQ1,Aspirin,"A drug.\nAlso sold, in shops"\nQ2,Paris,A city\n'
    assert read_names(write("a.csv", content)) == {"Q1": ["Aspirin"], "Q2": ["Paris"]}


def test_reads_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Code", "Name"], [7, "Bond"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_names(tmp_path / "a.xlsx") == {"7": ["Bond"]}


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("aspirin\tD001\nRome\tQ220\n", "looks like ids", {"columns": ["name", "id"]}, ["D001", "Q220"]),
        ("a\tdrug\nb\tdrug\nc\tcity\nd\tcity\n", "as types do", {"columns": ["name"]}, list("abcd")),
        ("entity\tlabel\nAcme\tORG\n", "or its type.* entity, label", {"columns": ["name"]}, ["Acme"]),
        ("code\turi\tname\n1\tu\tA\n", "could be the id", {"columns": ["other", "id", "name"]}, ["u"]),
        ("小米 13\n小米 14\n", "--delimiter none", {"delimiter": "none"}, ["小米 13", "小米 14"]),
        ("小米 13\n小米 14\n", "or space", {"delimiter": "space"}, ["小米"]),
    ],
)
def test_a_setting_settles_what_is_refused(write, content, message, options, expected):
    file = write("a.txt", content)
    with pytest.raises(InputError, match=message):
        read_names(file)
    assert list(read_names(file, options=NamesOptions(**options))) == expected


def test_the_header_setting_wins(write):
    assert list(read_names(write("a.txt", "Word\nExcel\n"), options=NamesOptions(header=True))) == ["Excel"]
    assert list(read_names(write("a.txt", "Name\nAge\n"), options=NamesOptions(header=False))) == [
        "Name",
        "Age",
    ]


def test_several_files_are_merged_and_each_is_reported(write, caplog):
    caplog.set_level(logging.INFO)
    files = [write("a.tsv", "Q1\tBoston\n"), write("b.csv", "name,id\nBoston,Q1\nHub,Q1\nRome,Q2\n")]
    assert read_names_files(files) == {"Q1": ["Boston", "Hub"], "Q2": ["Rome"]}
    assert len(caplog.messages) == 2
    assert "b.csv: CSV, 3 rows, named columns; name = 'name', id = 'id'" in caplog.messages[1]


@pytest.mark.parametrize(
    "names",
    [
        KEYED,
        {"id": ["name"], "x": ["y"]},
        {"#1": ["One"], "b": ["Two", "2"]},
        {"a": ["1"], "b": ["2"]},
        {"cobalamin": ["B12"], "airbus": ["A380"]},
        {"Q1": ["Pipe", "a|b"], "Q2": ["List", "['a']"]},
    ],
)
def test_written_names_are_read_back(tmp_path, names):
    write_names(tmp_path / "names.tsv", names)
    assert read_names(tmp_path / "names.tsv") == names


def test_reads_the_real_lists(data):
    places = read_names(data / "zh/thuocl/THUOCL_diming.txt.gz")
    assert next(iter(places)) == "中国" and "柴塔村" in places and len(places) == 44_804
    word_lists = list((data / "zh/thuocl").glob("THUOCL_*"))
    assert len(word_lists) > 1
    assert all(len(read_names(file)) > 1000 for file in word_lists)
    wikidata = read_names(data / "en/wikidata/names.tsv.gz")
    assert len(wikidata) == 22_231 and "300" in wikidata["Q131390"]
    assert len(read_names(data / "en/medic/names.tsv.gz")) == 11_915
    assert read_names(data / "zh/yidu_n7k/code.txt.gz")["00.0"] == ["治疗性超声"]
