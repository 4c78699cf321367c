from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest

from sigmavortex import Pipeline
from sigmavortex.library import pipeline
from sigmavortex.locations import BUILTIN
from sigmavortex.running import runner


@pytest.fixture
def warm(executor, shared_cache):
    """The library on the session's loaded models and cache, never the user's."""
    names = [name for name in dir(executor) if not name.startswith("_")]
    kept_open = SimpleNamespace(**{name: getattr(executor, name) for name in names} | {"close": lambda: None})
    with (
        mock.patch.multiple(pipeline, InProcess=lambda _: kept_open, cache_location=lambda _: shared_cache),
        mock.patch.multiple(
            runner, open_executor=lambda *_: nullcontext(executor), cache_location=lambda _: shared_cache
        ),
    ):
        yield


@pytest.fixture
def handbook(warm):
    def make(system, llm=None, **settings):
        changes = {name.replace("__", "."): value for name, value in settings.items()}
        return Pipeline(BUILTIN / "examples" / "handbook", system, llm=llm, settings=changes, progress=False)

    return make
