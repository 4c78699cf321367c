import io
import re

from results.synthetic_run import config, random_run, write_run
from rich.console import Console

from sigmavortex.results.terminal_summary import print_summary


def printed(run):
    console = Console(file=io.StringIO(), width=80)
    print_summary(run, console)
    return console.file.getvalue()


def test_shows_scores_abstention_and_calls_saved_uncut(tmp_path):
    info = {"calls": {"reader": {"asked": 1200, "computed": 200}}, "failed": 3}
    text = printed(random_run(tmp_path, [config("naive", skill=1)], variants=("original", "foreign"), info=info))
    for expected in ("100.0 ±16.8", "foreign", "1,000 saved", "3 rows failed"):
        assert expected in text
    assert "…" not in text


def test_a_large_sweep_shows_its_baseline_and_best(tmp_path):
    points = [config("paper", f"point-{number}", skill=number / 39, **{"sigma.n": 0}) for number in range(40)]
    text = printed(random_run(tmp_path, [config("naive", skill=0), *points]))
    assert "naive" in text and "point-39" in text and "point-0 " not in text
    assert "24 of 41" in text


def test_markup_and_escape_codes_stay_text(tmp_path):
    text = printed(random_run(tmp_path, [config("naive", "[/b]\x1b[2J")], datasets=["[red]"]))
    assert "[/b]" in text and "[red]" in text and "\x1b" not in text


def test_a_run_without_rows_says_that_it_is_unfinished(tmp_path):
    assert "UNFINISHED" in printed(write_run(tmp_path, [config("naive")], [], {"status": "running"}))


def test_failed_rows_leave_the_counts_right(scripted):
    scripted.fails = lambda method, given: method == "encode_queries" and len(given) % 2
    run = scripted.run(systems=["naive"])
    served = 16 - run.record.failed
    assert 0 < served < 16
    text = printed(run)
    assert re.search(r"naive +16 ", text) and f"n={served}" in text
    assert all(calls.computed <= calls.asked for calls in run.record.calls.values())


def test_an_earlier_releases_count_of_calls_gives_no_negative_saving(tmp_path):
    info = {"calls": {"reader": {"asked": 64, "computed": 500}}}
    text = printed(random_run(tmp_path, [config("naive")], datasets=["a", "b"], info=info))
    assert "reader: 500 calls computed." in text
    assert "mean of the sets" in text and "pooled" not in text
