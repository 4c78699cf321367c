import numpy as np
import pytest

from sigmavortex.chat.messages import SLOT, Completion, from_user
from sigmavortex.chat.replies import Reply
from sigmavortex.jobs.systems import domain_presets, settings_of
from sigmavortex.methods.verdicts import chance_of_yes
from sigmavortex.runtime.pool import Pool
from sigmavortex.settings.prompt import Prompt
from sigmavortex.stages import cpg, fv, retrieval, rfg, sdc
from sigmavortex.stages.paper import vrc
from sigmavortex.stages.paper.sdc import drift_score
from sigmavortex.stages.paper.sigma import NoiseFloor
from sigmavortex.stages.prompts import question_messages


def configured(**parameters):
    return settings_of([parameters], "test")


def pool_of(**scores):
    columns = len(next(iter(scores.values())))
    return Pool.of(np.arange(columns)[None]).with_scores(**{name: np.array([each]) for name, each in scores.items()})


def window(pool):
    return pool.window[0, : pool.sizes[0]].tolist()


def test_drift():
    assert drift_score(np.array([0.2, 0.23015]), 0.8) == pytest.approx([0.75508, 0.72], abs=1e-5)


def test_spiral():
    assert vrc.spiral(0.8, 0.6, np.array([0.9, 0.6]), 0.5, 2) == pytest.approx([0.36745, -0.16594], abs=1e-5)
    assert [vrc.adaptive_decay(size) for size in (100, 1_000, 100_000)] == pytest.approx([1, 0.5, 0.05])


def test_esr_one_purge_and_phi():
    settings = configured(cpg=True, rfg=True)
    before = pool_of(tve=[0.9, 0.8, 0.7, 0.6], sds=[0.9, 0.8, 0.73, 0.4])
    assert cpg.window_quality.run(None, before, settings).facts["esr"] == pytest.approx([2.66015], abs=1e-5)
    after = cpg.purge.run(None, before, settings)
    assert (window(after), after.facts["purge_rounds"][0]) == ([0, 1, 2], 1)
    assert cpg.window_quality.run(None, after, settings).facts["esr"] == pytest.approx([4.42517], abs=1e-5)
    assert rfg.select.run(None, after, settings).of_window("phi")[0] == pytest.approx(
        [0.38086, 0.33018, 0.28896], abs=1e-5
    )


@pytest.mark.parametrize(("divide_by_k", "expected"), [(False, 2.7037), (True, 27.037)])
def test_ten_passages_at_073(divide_by_k, expected):
    pool = cpg.window_quality.run(
        None, pool_of(tve=[0.5] * 10, sds=[0.73] * 10), configured(cpg={"divide_by_k": divide_by_k})
    )
    assert pool.facts["esr"] == pytest.approx([expected], rel=1e-4)


def test_sdc_falls_back_on_the_five_highest():
    pool = sdc.gate.run(None, pool_of(sds=[0.1, 0.9, 0.3, 0.2, 0.5, 0.6, 0.4]), configured(sdc=True))
    assert (window(pool), pool.facts["sdc_fallback"][0]) == ([1, 2, 4, 5, 6], 1)


def test_mmr_passes_over_a_twin():
    pool = pool_of(phi=[0.4, 0.35, 0.25])
    cosines = np.array([[[1, 0.99, 0.1], [0.99, 1, 0.1], [0.1, 0.1, 1]]])
    assert rfg._diverse(pool, cosines, configured(rfg={"diversity": 0.5}).rfg).tolist() == [[0, 2, 1]]


@pytest.mark.parametrize(
    ("answer", "f_measure", "expected"),
    [("river Seine", False, 1), ("Seine river", False, 0.5), ("No.", False, 1), ("", False, 0), ("Seine", True, 2 / 7)],
)
def test_rouge_l(answer, f_measure, expected):
    assert fv.rouge_l(answer, "Paris lies on the river Seine.", f_measure) == pytest.approx(expected)


def test_a_retry_swaps_in_the_next_reserve_but_never_what_sigma_refused():
    pool = Pool.of(np.arange(5)[None]).keep(np.array([[1, 1, 0, 1, 1]], bool), "sigma").top(2, "rfg")
    retries = [fv.changed_context(pool, np.array([0]), np.array([1]), retry) for retry in range(4)]
    assert [window(changed) for changed, numbers in retries if len(numbers)] == [[0, 3], [0, 4], [0]]


def test_rank_fusion():
    dense, words = (retrieval.Hits(np.array([rows]), np.zeros((1, 3))) for rows in ([7, 8, 9], [9, 5, -1]))
    fused = retrieval.fuse([dense, words], 60)
    assert fused.rows.tolist() == [[9, 7, 5]]
    assert fused.scores[0] == pytest.approx([1 / 63 + 1 / 61, 1 / 61, 1 / 62])


def test_noise_floor_agrees_with_scipy():
    from scipy.stats import kstest

    cosines = np.random.default_rng(0).gamma(3, 0.05, 500)
    floor = NoiseFloor.of(cosines)
    assert floor.std == pytest.approx(np.std(cosines, ddof=1))
    assert floor.ks_distance == pytest.approx(kstest((cosines - floor.mean) / floor.std, "norm").statistic)


def test_a_grade_is_the_probability_of_the_first_word():
    scored = [(["Yes", "."], [0.8, 0.5]), (["\n", "no"], [0.5, 0.9]), (["Paris"], [0.9])]
    replies = [Completion("".join(tokens), tokens=tokens, logprobs=np.log(chances)) for tokens, chances in scored]
    grades = [chance_of_yes(Reply.of(reply)) for reply in [*replies, Completion("yes")]]
    assert grades == pytest.approx([0.8, 0.1, 0.5, 1])


def test_braces_in_a_question_stay_text():
    messages = question_messages(Prompt(with_context="A {context} Q {question} {x}"), "{context} {0}", has_context=True)
    assert messages == [from_user(f"A {SLOT} Q {{context}} {{0}} {{x}}")]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Paris", "Paris"),
        ("Lyon is not it. So the answer is: Paris.", "Paris"),
        ("My answer is Lyon. No, the final answer is St. Paul\nThanks!", "St. Paul"),
        ("**Answer:** **Paris**", "Paris"),
        ("The answer isn't here", "The answer isn't here"),
        ("The answer is", "The answer is"),
    ],
)
def test_the_answer_is_taken_from_its_last_announcement(reply, answer):
    assert Prompt().answer_in(reply) == answer


def test_presets():
    assert len(domain_presets()) == 11
    thetas = {"legal": 4.5, "medical": 5.0, "scientific": 4.0, "cybersecurity": 4.0}
    for domain in domain_presets():
        own = configured(domain=domain)
        assert own.tve.alpha + own.tve.beta + own.tve.gamma == pytest.approx(1)
        assert own.rfg.alpha + own.rfg.beta + own.rfg.gamma == pytest.approx(1)
        assert own.cpg.theta == thetas.get(domain, 3.5)
    assert configured(domain="general") == type(own)()
    assert configured(domain="legal", sdc={"tau": 2}).sdc.tau == 2
