from contextlib import nullcontext
from unittest import mock

import pytest

from sigmavortex import Pipeline
from sigmavortex.cache import folders
from sigmavortex.executors import opening
from sigmavortex.library import pipeline
from sigmavortex.locations import BUILTIN
from sigmavortex.stages.calibrated import corpus_null


@pytest.fixture
def warm(executor, shared_cache):
    """The library on the session's loaded models and cache, never the user's."""
    with (
        mock.patch.object(executor, "close"),
        mock.patch.multiple(pipeline, InProcess=lambda _: executor, cache_location=lambda _: shared_cache),
        mock.patch.object(opening, "open_executor", lambda *_: nullcontext(executor)),
        mock.patch.object(folders, "cache_location", lambda _: shared_cache),
    ):
        yield


@pytest.fixture
def small_null(monkeypatch):
    """Measuring the corpus's null is most of a pipeline's time on a real manual."""
    monkeypatch.setattr(corpus_null, "_MOST_QUESTIONS", 300)


@pytest.fixture
def handbook(warm):
    def make(system, llm=None, **settings):
        changes = {name.replace("__", "."): value for name, value in settings.items()}
        return Pipeline(BUILTIN / "examples" / "handbook", system, llm=llm, settings=changes, progress=False)

    return make
