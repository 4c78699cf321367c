"""The array stages, on real vectors and parses, against the plain version."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from sigmavortex.indexing.building import build_indices
from sigmavortex.indexing.model_placement import prepare_plan
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.jobs.systems import domain_presets, settings_of
from sigmavortex.model_io import SYNTACTIC_SIZE, unpack_vectors
from sigmavortex.recipes.evaluation import evaluate
from sigmavortex.recipes.recipe import Recipe
from sigmavortex.results.stored.schemas import STAGES
from sigmavortex.running.calibration import calibrate
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.stages.paper.sigma import floor_key
from stages import plain_paper


@pytest.fixture(scope="module")
def world(executor, shared_cache):
    job = {"datasets": ["demo"], "systems": ["paper"], "reader": None, "index": {"shards": 3}}
    plan = prepare_plan(make_plan(load_job(job)), executor)
    (folder,) = build_indices(plan, executor, shared_cache, Console(quiet=True)).folders.values()
    paper, dataset = plan.configs[0].settings, plan.datasets[0]

    def make(services):
        def texts(contents, method):
            vectors = unpack_vectors([served.output for served in services.ask(paper.encoder, method, contents)])
            parses = [served.output for served in services.ask(paper.parser, "parse", contents)]
            arms = np.hsplit(unpack_vectors([parse[0] for parse in parses]).astype(float), [SYNTACTIC_SIZE])
            return [
                plain_paper.Text(row, vectors[row].astype(float), arms[0][row], arms[1][row], set(entities), verbs)
                for row, (_, entities, verbs) in enumerate(parses)
            ]

        measured = calibrate(services, folder, plan.configs, {}, False).calibrations
        # One block for all examples, so that they also test what configurations share.
        block = IndexedCorpus(services.index(folder), services, calibrations=measured).block(dataset.questions)
        corpus = texts([passage.content for passage in dataset.passages()], "encode_passages")
        return block, texts(block.texts, "encode_queries"), corpus, measured[floor_key(paper)], paper

    return executor.submit(make).result()


PARAMETERS = st.fixed_dictionaries(
    dict.fromkeys([*STAGES, "sdc.strict", "vrc.adaptive", "cpg.divide_by_k"], st.booleans())
    | {
        "domain": st.sampled_from(list(domain_presets())),
        "tve.pool": st.sampled_from([7, 40, 200]),
        "vrc.keep": st.sampled_from([3, 50]),
        "vrc.n": st.integers(1, 3),
        "sigma.n": st.sampled_from([-3, 0, 2, 5]),
        "sdc.delta": st.sampled_from([0, 0.2, 0.45, 0.72]),
        "cpg.theta": st.sampled_from([0, 0.3, 0.7, 3.5]),
        "cpg.max_rounds": st.sampled_from([0, 2, 30]),
        "cpg.min_window": st.sampled_from([1, 2, 4]),
        "rfg.top_m": st.sampled_from([1, 5, 8, None]),
        "ccb.dedup_threshold": st.sampled_from([0.5, 0.92]),
        "ccb.depth_bonus": st.integers(0, 2),
    }
)


@settings(max_examples=150)
@given(PARAMETERS)
def test_any_configuration_chooses_what_the_plain_version_does(executor, world, parameters):
    block, questions, corpus, floor, paper = world
    chosen = settings_of([{"all_scores": True, "reader": None}, parameters], "test")
    chosen = chosen.model_copy(update={"encoder": paper.encoder, "parser": paper.parser})
    pool = executor.submit(lambda _: evaluate(block, Recipe(chosen), Counter())).result().pool
    for number, question in enumerate(questions):
        expected, rows = plain_paper.choose(question, corpus, floor, chosen), pool.rows[number]
        assert rows[pool.context[number, : pool.sizes[number]]].tolist() == expected["context"]
        assert rows[pool.order[number]].tolist() == expected["ranked"]
        for name in ("sigma", "sds", "esr"):
            assert pool.facts[name][number] == pytest.approx(expected[name], rel=1e-4, abs=1e-5, nan_ok=True)
