"""An estimate of the calls, tokens and money that a plan's readers and grader will take."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from sigmavortex.chat.messages import BYTES_PER_TOKEN
from sigmavortex.jobs.configs import Config
from sigmavortex.jobs.plan import Plan
from sigmavortex.settings.methods import ExpectedCalls
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.stages.faithfulness import judge_answers

# Where a system has no cap on its context.
_USUAL_WINDOW = 8
# Of a prompt for the grader, with the answers that it quotes.
_GRADER_INSTRUCTION_TOKENS = 60
_TOKENS_PER_SENTENCE = 20


def describe_costs(plan: Plan, tokens_per_passage: Mapping[str, float]) -> Iterator[str]:
    """`tokens_per_passage` is by data set. Every figure is the most that the work can take, before any sharing."""
    # By model label: calls, prompt tokens, answer tokens, reasoning tokens and dollars.
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(5))
    for name, by_variant in plan.questions.items():
        lengths = [len(question.text.encode()) for questions in by_variant.values() for question in questions]
        question_tokens = np.mean(lengths) / BYTES_PER_TOKEN
        for config in plan.configs:
            for model, calls in _calls_of(config):
                prompt = calls.instruction_tokens + question_tokens + calls.passages * tokens_per_passage[name]
                prompt = min(prompt, model.max_input_tokens or prompt)
                answer, reasoning = calls.new_tokens or model.max_new_tokens, model.reasoning_tokens or 0
                dollars = np.nan_to_num(model.cost_usd(prompt, answer + reasoning))
                totals[model.label] += len(lengths) * calls.number * np.array([1, prompt, answer, reasoning, dollars])
    if totals:
        bound = "apart from plug-ins' own" if any(config.settings.plugins for config in plan.configs) else "at most"
        yield f"Model calls, {bound}. Identical prompts are read once, and cached ones not at all"
    for label, (count, prompt, answer, reasoning, dollars) in totals.items():
        line = f"  {label}: {count:,.0f} calls, about {prompt:,.0f} prompt tokens, {answer + reasoning:,.0f} new tokens"
        yield line + (f", ${dollars:,.2f}" if dollars else "")
    readers = [model for model in plan.models if isinstance(model, ReaderSpec) and model.served]
    if any(model.input_price is None and model.output_price is None for model in readers):
        yield "  For the cost, give a served model its input_price and output_price, in dollars per million tokens."
    if any(model.reasoning_tokens is None for model in readers):
        yield "  A model that reasons takes more. To count that, give it its reasoning_tokens."
    if any(config.settings.plugins for config in plan.configs):
        yield "  A plug-in's own calls are not known. A method of your own is counted as one call."


def _calls_of(config: Config) -> Iterator[tuple[ReaderSpec, ExpectedCalls]]:
    """For one question."""
    settings, reader = config.settings, config.settings.reader
    window = 0 if settings.retriever == "none" else settings.rfg.top_m or _USUAL_WINDOW
    attempts = settings.fv.attempts if settings.fv.enabled and not config.recipe.has_method else 1
    if settings.grader and settings.gives_answers:
        yield settings.grader, ExpectedCalls(1, 0, None, _GRADER_INSTRUCTION_TOKENS)
    if settings.grader and window and "grader" in judge_answers.needs(settings):
        sentences = math.ceil(reader.max_new_tokens / _TOKENS_PER_SENTENCE) if reader else 1
        yield settings.grader, ExpectedCalls(attempts * sentences, window, None, _GRADER_INSTRUCTION_TOKENS)
    if not reader:
        return
    if settings.retriever == "hyde":
        yield reader, ExpectedCalls(1, 0, settings.hyde.max_new_tokens)
    methods = config.recipe.built_in_methods.values()
    yield from ((reader, calls) for method in methods for calls in method.most_calls(window))
    if not any(method.kind == "method" for method in methods):
        instruction = len(f"{settings.prompt.system or ''}{settings.prompt.with_context}") // BYTES_PER_TOKEN
        yield reader, ExpectedCalls(attempts, window, None, instruction)
