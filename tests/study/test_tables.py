import pytest

from ernie_kit.reports.tables import ReportTable


def test_columns_line_up_and_a_chinese_character_takes_two_cells():
    table = ReportTable("Scores", ["Variant", "Mean", "Dev"], [["bert", "7.5", ""], ["实体", "100.0", "9"]])
    assert table.lines() == [
        "Scores",
        "  Variant   Mean  Dev",
        "  bert       7.5",
        "  实体     100.0    9",
    ]


@pytest.mark.parametrize("terminal", ["xterm-256color", "dumb"])
def test_a_cell_is_not_cut_wrapped_or_read_as_markup(monkeypatch, terminal):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", terminal)
    text = "[bold]x[/bold] [/] :smile: " * 40 + "end"
    assert ReportTable(text, [text, text], [[text, text]]).lines() == [text, *[f"  {text}  {text}"] * 2]


def test_a_row_stays_on_one_line_and_has_no_control_characters():
    assert ReportTable("Title", ["Name"], [["a\tb\nc\x1b"]]).lines() == ["Title", "  Name", "  a b c\ufffd"]
