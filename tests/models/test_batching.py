import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.errors import InputError
from sigmavortex.model_io import PASSAGE_SEPARATOR, SLOT, Failure, FitRequest
from sigmavortex.models.prompt_fitting import fit_passages
from sigmavortex.models.torch.batching import Batches
from sigmavortex.settings.models import EncoderSpec


@given(st.lists(st.integers(1, 12)), st.integers(1, 40), st.sampled_from(["padded", "packed", "equal"]))
def test_batches_hold_each_input_once_within_the_budget(lengths, budget, layout):
    batches = [batch for batch, _ in Batches(EncoderSpec(batch_tokens=budget), layout).run(len, lengths)]
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        widths = [lengths[index] for index in batch]
        assert len(batch) == 1 or (sum(widths) if layout == "packed" else len(batch) * max(widths)) <= budget
        assert widths[0] == max(widths)
        assert layout != "equal" or len(set(widths)) == 1


def with_memory_for(most, sizes):
    def run(batch):
        sizes.append(len(batch))
        if len(batch) > most:
            raise torch.OutOfMemoryError

    return run


def test_a_batch_is_halved_when_memory_runs_out_and_stays_so():
    sizes, batches = [], Batches(EncoderSpec(), "padded")
    for _ in range(2):
        assert [index for batch, _ in batches.run(with_memory_for(3, sizes), [5] * 8) for index in batch] == [*range(8)]
    assert sizes == [8, 4, *[2] * 8]


def test_one_input_that_does_not_fit_is_a_plain_error():
    with pytest.raises(InputError, match="no room"):
        list(Batches(EncoderSpec(), "padded").run(with_memory_for(0, []), [5] * 2))


@given(st.lists(st.text("ab", min_size=1, max_size=30), min_size=1), st.text("q", max_size=30), st.integers(1, 80))
def test_a_fitted_prompt_keeps_the_question_and_the_best_passage(passages, question, budget):
    fitted = fit_passages(
        FitRequest([("user", f"head{SLOT}{question}")], passages, budget), lambda turns: len(turns[0][1])
    )
    assert isinstance(fitted, Failure) == (len("head" + question) >= budget)
    if not isinstance(fitted, Failure):
        kept, characters = fitted
        context = PASSAGE_SEPARATOR.join(passages[index] for index in kept)[:characters]
        assert kept[0] == 0
        assert 0 < len(context) <= budget - len("head" + question)
