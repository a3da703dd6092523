import pytest

from kg.matching import NameMatcher


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("Ann", "Annual JoAnn Ann's (Ann)", ["Ann", "Ann"]),
        (
            "New York",
            "New  York, New\nYork, NewYork, new york, NEW YORK",
            ["New  York", "New\nYork", "NEW YORK"],
        ),
        ("aspirin", "Aspirin or aspirin", ["Aspirin", "aspirin"]),
        ("Apple", "an apple from Apple", ["Apple"]),
        ("US", "Us and us in the US", ["US"]),
        ("OBU账户", "境外ＯＢＵ 账户", ["ＯＢＵ 账户"]),
        ("Müller", "😀 Muller", ["Muller"]),
        ("抗原19-9", "抗原19-99和抗原19-9。", ["抗原19-9"]),
        ("O'Neill", "O’Neill", ["O’Neill"]),
        ("x-ray", "x‐ray x‑ray x‒ray x−ray x﹣ray", ["x‐ray", "x‑ray", "x‒ray", "x−ray", "x﹣ray"]),
        ("x‑ray", "an x-ray", ["x-ray"]),
        ("1型", "①1型⑵1型❸1型⒋1型21型", ["1型"] * 4),
        ("CO2", "CO₂ and CO٢", ["CO₂", "CO٢"]),
        ("CO", "CO₂", []),
        ("Nguyễn", "Nguyen", ["Nguyen"]),
        ("B超", "查CT和b超", ["b超"]),
        ("CT", "MRI后复查 ct。\nThe ct", ["ct"]),
        ("x", "", []),
    ],
)
def test_finds(name, text, found):
    assert [text[start:end] for _, start, end in NameMatcher([name]).find(text)] == found


def test_reports_which_name_matched_even_when_they_overlap():
    matcher = NameMatcher(["York", "New York"])
    assert {matcher.names[index] for index, _, _ in matcher.find("New York")} == {"York", "New York"}


def test_no_names_match_nothing():
    assert len(NameMatcher([]).find("text")) == 0
