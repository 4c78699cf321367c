import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.chat.messages import PASSAGE_SEPARATOR, SLOT, FitRequest, from_user
from sigmavortex.errors import InputError
from sigmavortex.model_io import Failure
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


def with_memory_for(most, sizes, error=torch.OutOfMemoryError):
    """`most` gives the inputs that fit, from the number of batches so far."""

    def run(batch):
        sizes.append(len(batch))
        if len(batch) > most(len(sizes)):
            raise error

    return run


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_batches_shrink_while_memory_is_short_and_then_grow_back(error, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    sizes, batches = [], Batches(EncoderSpec(batch_tokens=40), "padded")
    short_at_first = with_memory_for(lambda tried: 8 if tried > 5 else 0, sizes, error)
    assert [index for batch, _ in batches.run(short_at_first, [5] * 400) for index in batch] == [*range(400)]
    assert (sizes[:6], sizes[-20:-1]) == ([8, 4, 2, 1, 1, 1], [8] * 19)


def test_one_input_that_never_fits_is_a_plain_error_and_other_errors_are_not_retried(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(InputError, match="no room"):
        list(Batches(EncoderSpec(), "padded").run(with_memory_for(lambda _: 0, []), [5] * 2))
    with pytest.raises(RuntimeError, match="shape"):
        list(Batches(EncoderSpec(), "padded").run(with_memory_for(lambda _: 1, [], RuntimeError("shape")), [5] * 2))


@given(st.lists(st.text("ab", min_size=1, max_size=30), min_size=1), st.text("q", max_size=30), st.integers(1, 80))
def test_a_fitted_prompt_keeps_the_question_and_the_best_passage(passages, question, budget):
    fitted = fit_passages(
        FitRequest([from_user(f"head{SLOT}{question}")], passages, budget), lambda turns: len(turns[0]["content"])
    )
    assert isinstance(fitted, Failure) == (len("head" + question) >= budget)
    if not isinstance(fitted, Failure):
        kept, characters = fitted
        context = PASSAGE_SEPARATOR.join(passages[index] for index in kept)[:characters]
        assert kept[0] == 0
        assert 0 < len(context) <= budget - len("head" + question)
