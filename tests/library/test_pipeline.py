import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from scipy.special import ndtr
from typer.testing import CliRunner

from sigmavortex import InputError, Pipeline, run
from sigmavortex.cli import app
from sigmavortex.locations import BUILTIN
from sigmavortex.models.encoder import Encoder
from sigmavortex.results import views

MIRROR = "How wide is the mirror of the Harrow telescope?"
CARBONARA = "What is the best carbonara recipe?"
TUTORIAL = Path("/usr/share/doc/python3.11/html/_sources/tutorial")


def test_the_package_and_load_stay_light():
    code = "import sys, sigmavortex; print('numpy' in sys.modules); sigmavortex.load; print(*sys.modules)"
    first, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert first == "False"
    assert {"ray", "torch", "faiss", "onnxruntime"}.isdisjoint(modules)


def test_the_function_sees_the_context_and_is_not_called_without_evidence(handbook):
    calls = []

    def llm(context, question):
        calls.append((context, question))
        return " 2.4 metres\n"

    refused, answered = handbook("sigma_rag", llm).query_batch([CARBONARA, f"{MIRROR} {{context}}\x1f"])
    assert (refused.has_evidence, refused.answer, refused.passages, refused.status) == (False, None, [], "abstained")
    assert calls == [(answered.context, f"{MIRROR} {{context}}")]
    assert answered.answer == "2.4 metres"
    best = answered.passages[0]
    assert best.document == "telescope.md"
    assert (best.sigma, best.p_value) == pytest.approx((answered.sigma, ndtr(-answered.sigma)), rel=1e-4)
    assert json.loads(json.dumps(answered.to_dict(), allow_nan=False))["passages"][0]["sds"] is None


@pytest.mark.parametrize("system", ["closed_book", "hyde", "crag", "self_rag"])
def test_a_function_serves_the_prompted_baselines_too(handbook, system):
    assert handbook(system, lambda context, question: "yes").query(MIRROR).answer == "yes"


def test_a_function_is_never_cached(handbook):
    replies = iter(["one", "two"])
    pipeline = handbook("bm25", lambda context, question: next(replies))
    assert [pipeline.query(MIRROR).answer for _ in range(2)] == ["one", "two"]


def test_it_gives_the_rows_of_a_job(handbook, tmp_path):
    questions = [MIRROR, "When are proposals due?", CARBONARA]
    pd.DataFrame({"id": list("abc"), "question": questions, "answer": "x"}).to_csv(tmp_path / "asked.csv", index=False)
    data = {"name": "own", "path": tmp_path / "asked.csv", "corpus": BUILTIN / "examples" / "handbook"}
    job = run({"datasets": [data], "systems": ["paper"], "reader": None, "report": False}, tmp_path / "out")
    for key, ours in zip("abc", handbook("paper").query_batch(questions), strict=True):
        theirs = job.result(key)
        assert (theirs.passages, theirs.sigma, theirs.esr) == (ours.passages, ours.sigma, ours.esr)
        assert theirs.esr_curve() == ours.esr_curve()


def test_only_changed_documents_are_encoded_again(warm, monkeypatch):
    documents = {f"Gauge {number}": f"Gauge {number} stands on pier {number + 3}." for number in range(5)}
    Pipeline(documents, "naive", llm=None, progress=False)
    encoded, real = [], Encoder.encode_passages
    monkeypatch.setattr(Encoder, "encode_passages", lambda self, texts: encoded.extend(texts) or real(self, texts))
    edited = Pipeline(documents | {"Gauge 2": "It was moved to the slipway."}, "naive", llm=None, progress=False)
    assert encoded == ["Gauge 2\nIt was moved to the slipway."]
    assert edited.query("Which gauge is on the slipway?").passages[0].document == "Gauge 2"


@pytest.mark.parametrize(
    ("corpus", "arguments", "message"),
    [
        (["One text.", "Another."], {"system": "sigma_rag"}, "at least 10 passages, and the corpus has 2. Add"),
        (
            {"One": "Go on. " * 9 + "a b c d e f g h i j k l"},
            {"system": "sigma_rag", "chunk_words": 1},
            "two documents",
        ),
        ("no/such/folder", {}, "No such file or folder"),
        (["A text."], {"system": "papr"}, "Did you mean 'paper'"),
        (["A text."], {"system": "oracle"}, "gold passages"),
        (["A text."], {"llm": "http://127.0.0.1:9/v1"}, "needs its model too"),
        (["A text."], {"settings": {"sweep": 1}}, "Unknown key"),
        (["A text."], {"settings": {"expand.entities": True}}, "has its own search"),
        (["A text."], {"system": "naive", "settings": {"staleness": True}}, "this system has none"),
        (["A text."], {"settings": {"staleness": True}}, "has a date"),
    ],
)
def test_bad_input_says_what_is_needed(warm, corpus, arguments, message):
    with pytest.raises(InputError, match=message):
        Pipeline(corpus, **{"llm": None, "progress": False} | arguments)


def test_bad_questions_and_replies(handbook):
    pipeline = handbook("bm25", lambda context, question: None)
    for asked, message in ([" ?"], "one word"), ([7], "a string"), (MIRROR, "list"), ([MIRROR], "not NoneType"):
        with pytest.raises(InputError, match=message):
            pipeline.query_batch(asked)
    assert pipeline.query_batch([]) == []
    assert not pipeline.query("zzz").has_evidence


def test_a_question_that_the_reader_cannot_serve_fails_alone(handbook):
    pipeline = handbook("bm25", "google/flan-t5-small", reader__max_input_tokens=128)
    failed, served = pipeline.query_batch(["mirror " * 200, MIRROR])
    assert (failed.status, failed.answer, served.status) == ("failed", None, "answered")
    assert "no room" in failed.error


def test_views_agree_with_the_stages(handbook):
    result = handbook("vortex").query(MIRROR)
    terms = result.poison()
    assert terms["signal"].sum() / terms["poison"].sum() == pytest.approx(result.esr, rel=1e-4)
    assert result.esr_curve() == sorted(result.esr_curve())
    assert len(result.esr_curve()) == result.row["purge_rounds"] + 1
    assert result.ordering()["title"].tolist() == [passage.title for passage in result.passages]
    assert result.stage_counts()["left"].iloc[-1] == len(result.passages)


@pytest.mark.parametrize("acceptance", [0.3, 0.72, 1])
def test_a_fitted_tau_gives_its_acceptance(handbook, acceptance):
    pipeline, questions = handbook("vortex"), [MIRROR, "Why is the road closed?", "When are proposals due?"]
    fitted = pipeline.using(settings={"sdc.tau": pipeline.fit_tau(questions, acceptance)})
    sds = pd.concat(result.candidates for result in fitted.query_batch(questions))["sds"]
    assert acceptance <= (sds >= 0.72).mean() < acceptance + 1 / len(sds)


def test_top_k_stands_beside_the_context(handbook):
    pipeline = handbook("sigma_rag")
    both = pipeline.compare_with_top_k(MIRROR, k=4)
    assert both["top_k"].tolist() == [1, 2, 3, 4]
    assert both.dropna(subset="context")["passage_id"].tolist() == [each.id for each in pipeline.query(MIRROR).passages]
    assert set(pipeline.compare_with_top_k(CARBONARA)["dropped_by"]) == {"sigma"}


def test_rouge_n_counts_each_gram_once():
    assert views.rouge_n("the cat the cat sat", "The cat sat down", 1) == 3 / 5
    assert views.rouge_n("the cat the cat sat", "The cat sat down", 2) == 2 / 4
    assert views.rouge_n("cat", "cat", 2) == 0


@pytest.mark.skipif(not TUTORIAL.is_dir(), reason="needs real prose: apt-get install python3.11-doc")
def test_ask_answers_from_pythons_documentation_and_refuses_a_recipe(warm, small_null):
    files = [f"--corpus={TUTORIAL / name}.rst.txt" for name in ("venv", "interpreter", "stdlib", "appendix")]

    def ask(question, *options):
        done = CliRunner().invoke(app, ["ask", question, *files, "reader=google/flan-t5-small", "sigma.n=1", *options])
        assert done.exit_code == 0, done.output
        return done.stdout

    answered = json.loads(ask("Which module is used to create virtual environments?", "--json", "--explain"))
    assert answered["has_evidence"] and "venv" in answered["answer"] and answered["sigma"] > 1.5
    assert answered["passages"][0]["document"] == "venv.rst.txt"
    refused = ask(CARBONARA, "--explain")
    assert (
        refused.startswith("The documents do not seem") and "sigma.n=null" in refused and "Status: abstained" in refused
    )


@pytest.mark.skipif(not TUTORIAL.is_dir(), reason="needs real prose: apt-get install python3.11-doc")
def test_a_manuals_long_chapters_do_not_make_the_gate_refuse_what_they_answer(warm, small_null):
    pipeline = Pipeline(TUTORIAL, llm=None, progress=False)
    covered = [
        "How do I install a package with pip?",
        "Where does Python look for modules?",
        "What does the pass statement do?",
    ]
    uncovered = ["How do I declare a lifetime in Rust?", "What do pythons eat in the wild?"]
    sigmas = [result.row["sigma"] for result in pipeline.query_batch(covered + uncovered)]
    assert min(sigmas[:3]) > 1.5 and max(sigmas[:3]) > 2 and max(sigmas[3:]) < 0.5
