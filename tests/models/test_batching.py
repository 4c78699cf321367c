import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.models.batching import length_batches
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.models.torch.networks import in_batches
from sigmavortex.model_io import PASSAGE_SEPARATOR, Failure
from sigmavortex.settings.models import EncoderSpec


@given(st.lists(st.integers(1, 12)), st.integers(1, 40), st.booleans())
def test_batches_hold_each_input_once_within_the_budget(lengths, budget, pad):
    batches = length_batches(lengths, budget, pad)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        widths = [lengths[index] for index in batch]
        assert len(batch) == 1 or len(batch) * max(widths) <= budget
        assert widths[0] == max(widths)
        assert pad or len(set(widths)) == 1


def with_memory_for(most, sizes):
    def run(batch):
        sizes.append(len(batch))
        if len(batch) > most:
            raise torch.OutOfMemoryError
        return batch

    return run


def test_a_batch_is_halved_when_memory_runs_out():
    sizes = []
    assert in_batches(with_memory_for(3, sizes), [5] * 8, EncoderSpec()) == list(range(8))
    assert sizes == [8, 4, 2, 2, 4, 2, 2]


def test_one_input_that_does_not_fit_is_an_error():
    with pytest.raises(torch.OutOfMemoryError):
        in_batches(with_memory_for(0, []), [5] * 2, EncoderSpec())


@given(st.lists(st.text("ab", min_size=1, max_size=30), min_size=1), st.text("q", max_size=30), st.integers(1, 80))
def test_a_fitted_prompt_keeps_the_question_and_the_best_passage(passages, question, budget):
    fitted = fit_passages("head", passages, question, count=len, budget=budget)
    assert isinstance(fitted, Failure) == (len("head" + question) >= budget)
    if not isinstance(fitted, Failure):
        kept, characters = fitted
        context = PASSAGE_SEPARATOR.join(passages[index] for index in kept)[:characters]
        assert kept[0] == 0
        assert 0 < len(context) <= budget - len("head" + question)
