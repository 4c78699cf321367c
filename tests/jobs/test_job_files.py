import pytest

from sigmavortex.errors import InputError
from sigmavortex.jobs.configs import configs_table, expand
from sigmavortex.jobs.job_file import load_job, parse_overrides
from sigmavortex.jobs.plan import make_plan
from sigmavortex.locations import BUILTIN

CLEAN = "datasets:\n  - {name: demo, limit: 3}\n\nsystems: [naive]\nset: {rfg.top_m: 3}\n"


def configs(*overrides, **job):
    return expand(load_job({"datasets": ["demo"], "systems": ["paper"]} | job, parse_overrides(overrides)))[0]


@pytest.mark.parametrize("path", sorted((BUILTIN / "jobs").glob("*.yaml")), ids=lambda path: path.stem)
def test_built_in_jobs_expand(path):
    found, _ = expand(load_job(path.stem))
    assert len(configs_table(found)) == len({config.id for config in found}) == len({each.label for each in found})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_saved_on_windows_reads_as_the_clean_one(tmp_path, encoding):
    file = tmp_path / "job.yaml"
    file.write_text(CLEAN)
    clean = load_job(file)
    file.write_bytes(CLEAN.replace("\n", "\r\n").encode(encoding))
    assert load_job(file) == clean


def test_grids_ranges_and_presets():
    found = configs(sweep={"sigma.n": {"start": 0, "stop": 0.3, "step": 0.1}, "sdc": {"strict": [False, True]}})
    assert [(each.settings.sigma.n, each.settings.sdc.strict) for each in found] == [
        (n, strict) for n in (0, 0.1, 0.2, 0.3) for strict in (False, True)
    ]
    assert found[3].label == "paper sigma.n=0.1 sdc.strict=true"
    taus = {each.settings.domain: each.settings.sdc.tau for each in configs(sweep={"domain": "all"})}
    assert (len(taus), taus["medical"], taus["creative"]) == (11, 0.35, 1.2)


def test_a_swept_model_inherits_nothing_from_the_jobs():
    found = configs(reader={"name": "a/b", "revision": "v1"}, sweep={"reader": ["c/d", None]})
    assert (found[0].settings.reader.name, found[0].settings.reader.revision) == ("c/d", None)
    assert found[1].settings.reader is None


def test_ablations_keep_one_m_and_are_tested_against_their_first_row():
    found = configs(systems=["naive", "paper"], ablation=["cumulative", "leave_one_out"])
    steps = "baseline +TVE +VRC +σ +SDC +CPG +RFG +CCB +FV full −TVE −VRC −σ −SDC −CPG −RFG −CCB −FV"
    assert [each.step for each in found] == [None, *steps.split()]
    assert {each.settings.rfg.top_m for each in found[1:]} == {8}
    assert found[9].settings == found[10].settings
    assert [each.baseline_id for each in found[1:]] == [None, *[found[1].id] * 8, None, *[found[10].id] * 8]
    assert (found[4].settings.sigma.enabled, found[4].settings.sdc.enabled) == (True, False)


SEEDS = {"reader.seed": [1, 2]}


def baselines(found):
    labels = {each.id: each.label for each in found}
    return {each.label: labels.get(each.baseline_id) for each in found}


def test_a_systems_sweep_is_crossed_with_the_jobs_and_tested_at_the_same_seed():
    systems = ["naive", {"name": "bm25", "sweep": {"top_k": [1, 3]}}, {"name": "oracle", "sweep": []}]
    assert baselines(configs(systems=systems, sweep=SEEDS)) == {
        "naive reader.seed=1": None,
        "naive reader.seed=2": "naive reader.seed=1",
        **{f"bm25 top_k={k} reader.seed={seed}": f"naive reader.seed={seed}" for k in (1, 3) for seed in (1, 2)},
        "oracle": "naive reader.seed=1",
    }


def test_a_system_keeps_its_own_values_of_a_parameter_that_the_job_sweeps_too():
    entry = {"name": "bm25", "sweep": {"rfg": {"top_m": [2]}, "reader.seed": [7]}}
    found = configs(systems=[entry], sweep={"top_k": [1, 3], "reader": ["a/b", "c/d"]})
    chosen = [(each.settings.rfg.top_m, each.settings.reader.name, each.settings.reader.seed) for each in found]
    assert chosen == [(2, "a/b", 7), (2, "c/d", 7)]


def test_an_override_leaves_a_system_in_the_jobs_sweep():
    found = configs("top_k=2", systems=[{"name": "naive", "sweep": {"rfg.top_m": [1, 3]}}], sweep=SEEDS)
    assert [(each.label, each.settings.rfg.top_m) for each in found] == [(f"naive reader.seed={n}", 2) for n in (1, 2)]


def test_top_k_is_rfg_top_m():
    assert configs(set={"top_k": 3})[0].id == configs("rfg.top_m=3")[0].id != configs()[0].id
    table = configs_table(configs(systems=["naive"], sweep={"top_k": [1, None]})).to_pydict()
    assert (table["top_k"], table["rfg.top_m"], table["swept_defaults"]) == ([1, None], [1, None], [["5"], ["5"]])


@pytest.fixture
def method(tmp_path):
    (tmp_path / "mine.py").write_text("def mine(query, turns=4, rewrite=True, vote=False, check=True): ...")
    entry = {"name": "mine", "base": "naive", "set": {"plugins.mine": {"method": "mine:mine", "check": False}}}
    return lambda ablation, **job: configs(systems=[entry | {"ablation": ablation}], folder=tmp_path, **job)


def test_each_named_variant_is_tested_against_the_whole_method_at_its_seed(method):
    found = method({"one turn": {"plugins.mine.turns": 1}, "narrow": {"top_k": 1}}, sweep=SEEDS)
    assert [(each.ablation, each.step) for each in found] == [("named", s) for s in ("full", "one turn", "narrow")] * 2
    changed = [(each.settings.plugins[0].parameters.get("turns"), each.settings.rfg.top_m) for each in found]
    assert changed == [(None, 5), (1, 5), (None, 1)] * 2
    assert baselines(found)["mine reader.seed=2 narrow"] == "mine reader.seed=2 full"
    with pytest.raises(InputError, match="unexpected keyword argument"):
        method({"misspelt": {"plugins.mine.turn": 1}})


def test_leave_one_out_takes_out_a_methods_switches_and_the_method(method):
    full, without_rewriting, plain, named = method(["leave_one_out", {"voting": {"plugins.mine.vote": True}}])
    assert (without_rewriting.step, plain.step, named.baseline_id) == ("−mine.rewrite", "−mine", full.id)
    assert without_rewriting.settings.plugins[0].parameters == {"check": False, "rewrite": False}
    assert full.recipe.has_method and not plain.recipe.has_method
    assert [each.step for each in configs(systems=["ircot"], ablation="leave_one_out")] == ["full", "−ircot"]


def test_the_command_line_has_the_last_word():
    entry = {"name": "paper", "set": {"sdc.tau": 9}, "sweep": {"sigma.n": [1, 2]}}
    (only,) = configs("sigma.n=null", "sdc.tau=1e-1", "reader.precision=fp32", systems=[entry], reader="a/b")
    own = only.settings
    assert (own.sigma.threshold, own.sdc.tau, own.reader.name, own.reader.precision) == (None, 0.1, "a/b", "fp32")
    assert [each.settings.sigma.n for each in configs("sweep.sigma.n=[4,5]", systems=[entry])] == [4, 5]
    job = load_job("benchmark", parse_overrides(["limit=7", "datasets=[nq,musique]", "datasets.1.seed=3"]))
    assert [(each.name, each.limit, each.seed) for each in job.datasets] == [("nq", 7, 0), ("musique", 7, 3)]


def test_systems_that_need_a_reader_are_left_out_with_a_note():
    found, notes = expand(load_job("benchmark", {"reader": None}))
    assert "hyde" not in {each.system for each in found}
    assert notes == ["Left out, as they need a reader: closed_book, hyde, crag, self_rag."]


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n" for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dataset: [demo]", "Did you mean 'datasets'"),
        ("datasets: [demo]\nreeder: null", "Did you mean 'reader'"),
        ("datasets: [{name: demo, limt: 3}]", "Did you mean 'datasets.0.limit'"),
        ("datasets: [hotpot]", "Did you mean 'hotpotqa'"),
        ("datasets: [{name: a, path: absent.json}]", "No such file"),
        ("datasets: [demo, demo]", "is taken"),
        ("datasets: [demo]\nsystems: [papr]", "Did you mean 'paper'"),
        ("datasets: [demo]\nset: {sdc.tua: 1}", "Did you mean 'sdc.tau'"),
        ("datasets: [demo]\nset: {sdc.tau: 0}", "`sdc.tau`: Input should be greater than 0"),
        ("datasets: [demo]\nset: {topk: 1}", "Did you mean 'top_k'"),
        ("datasets: [demo]\nset: {top_k: 0}", "`top_k`: Input should be greater"),
        ("datasets: [demo]\nablation: {top_k: 1}", "or named changes"),
        ("datasets: [demo]\nablation: leave_out", "cumulative, leave_one_out"),
        ("datasets: [demo]\nablation: {full: {top_k: 1}}", "cannot call a variant 'full'"),
        ("datasets: [demo]\nsystems: [{name: naive, ablation: leave_one_out}]", "Name the variants"),
        ("datasets: [demo]\nset: {domain: law}", "Unknown domain"),
        ("datasets: [demo]\nencoder: nobody/no-such-model", "Cannot get the encoder 'nobody/no-such-model'"),
        ("datasets: [demo]\nvariants: [foreign]", "No question is foreign"),
        ("datasets: [demo]\nsweep: {sigma.n: []}", "has no values"),
        ("datasets: [demo]\nsweep: {sigma.n: {start: 0, stop: 1, step: 0}}", "should be a list, or numbers"),
        ("datasets: [demo]\nsweep: {sigma.n: {start: 0, stop: 1e15}}", "20,000 configurations"),
        ("datasets: [demo]\nsweep: {sigma.n: {start: 0, stop: 999}, vrc.keep: {start: 1, stop: 999}}", "20,000"),
        ("datasets: [demo]\nsystems: [naive, {name: naive, set: {rfg.top_m: 2}}]", "Two systems are called"),
        ("datasets: [demo]\nset: {a: 1}\nset: {b: 2}", "line 3 is not valid YAML: the key 'set' is given twice"),
        ("datasets:\n\t- demo", "line 2 is not valid YAML"),
        ("datasets: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("", "should hold keys and values"),
        pytest.param("a: " + "[" * 5_000, "limit of 32 levels", id="deep"),
        pytest.param(BOMB, "over the limit", id="aliases"),
        pytest.param(f"a: &a {'x' * 100_000}\nname: [{'*a,' * 1000}]", "aliases written out", id="an aliased text"),
    ],
)
def test_a_bad_job_names_its_cause(tmp_path, text, cause):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError) as raised:
        make_plan(load_job(tmp_path / "job.yaml"))
    assert cause in str(raised.value)
