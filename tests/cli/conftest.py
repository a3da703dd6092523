import pytest
from typer.testing import CliRunner

from ernie_kit.cli.app import app
from ernie_kit.cli.options import spread_corpus


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, spread_corpus(list(map(str, arguments))), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
