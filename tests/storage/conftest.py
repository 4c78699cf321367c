from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from sigmavortex.cli import app
from sigmavortex.executors import opening


@pytest.fixture
def sigmavortex(executor, shared_cache, monkeypatch):
    """The command in this process, on the shared models and cache. Gives what it printed."""
    monkeypatch.setattr(opening, "open_executor", lambda *_: nullcontext(executor))

    def invoke(*arguments, code=0):
        words = [*map(str, arguments), *["--cache", str(shared_cache)] * ("--cache" not in arguments)]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return invoke
