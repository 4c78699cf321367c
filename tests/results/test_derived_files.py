"""The product replaces only the files that it wrote, and never goes through a link."""

import json

import pytest
import xxhash
from results.synthetic_run import config, write_run
from typer.testing import CliRunner

from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.results.stored.derived_files import remove_derived_files, replacing_files
from sigmavortex.results.summary import write_summary
from sigmavortex.storage import Location

ROWS = {"query_id": ["a", "b"], "answer": ["x", "y"], "ranked_ids": [["g"], ["h"]], "mrr": [1.0, 0.5]}
USERS_FILES = ["figures/mine.png", "tables/mine.tex", "export/notes.txt", "export/trec/mine.run", "summary/mine.csv"]


def make_run(folder, status="finished", **columns):
    parts = [ROWS | {"config_id": system} | columns for system in ("naive", "bm25")]
    return write_run(folder, [config("naive"), config("bm25")], parts, {"status": status})


def invoke(*arguments):
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_files(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


@pytest.mark.parametrize("users_files", [[], USERS_FILES])
def test_removing_the_derived_files_leaves_the_tables_and_the_users_files(tmp_path, users_files):
    run = make_run(tmp_path, recall_at_5=[1.0, 0])
    add_files(tmp_path, users_files)
    before = set(tmp_path.rglob("*"))
    write_summary(run)
    for command in (["report", tmp_path], ["report", tmp_path, tmp_path], ["export", tmp_path]):
        invoke(*command)
    for systems in (["naive", "bm25"], ["bm25", "naive"]):
        invoke("diff", tmp_path, *systems)
    assert len(files_in(tmp_path / "diff")) == 4
    assert {"figures/scores_recall_at_5.png", "export/trec/hotpotqa.bm25.run"} < set(files_in(tmp_path))
    remove_derived_files(run.location)
    assert set(tmp_path.rglob("*")) == before


def test_a_file_that_the_user_has_edited_is_not_removed(tmp_path):
    run = make_run(tmp_path)
    invoke("report", tmp_path)
    add_files(tmp_path, ["tables/retrieval.tex"])
    remove_derived_files(run.location)
    assert files_in(tmp_path / "tables") == {"retrieval.tex": b"mine"}


def test_a_report_replaces_the_earlier_one_whole(tmp_path):
    make_run(tmp_path, recall_at_5=[1.0, 0])
    invoke("report", tmp_path)
    add_files(tmp_path, USERS_FILES)
    make_run(tmp_path)
    invoke("report", tmp_path)
    assert list(files_in(tmp_path / "figures")) == ["mine.png"]
    assert {path.stem for path in tmp_path.glob("tables/*")} == {"retrieval", "mine"}


def test_an_export_replaces_the_earlier_files_of_the_systems_that_it_covers(tmp_path):
    make_run(tmp_path, status="running")
    invoke("export", tmp_path)
    add_files(tmp_path, USERS_FILES)
    make_run(tmp_path)
    invoke("export", tmp_path, "--system", "bm25")
    assert set(files_in(tmp_path / "export/trec")) == {"mine.run", "hotpotqa.bm25.run", "hotpotqa.naive.unfinished.run"}
    invoke("export", tmp_path)
    assert set(files_in(tmp_path / "export/trec")) == {"mine.run", "hotpotqa.bm25.run", "hotpotqa.naive.run"}


def test_what_an_interrupted_command_wrote_is_removed_later_on_any_file_system(tmp_path):
    folder = Location.of(f"memory://{tmp_path.name}")
    with pytest.raises(KeyboardInterrupt), replacing_files(folder, "report") as files:
        written = files.write("tables/systems.md", b"a table")
        raise KeyboardInterrupt
    assert written.exists()
    remove_derived_files(folder)
    assert not written.exists()


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize(
    ("command", "runs", "link"),
    [
        ("report", 1, "tables"),
        ("report", 1, "figures"),
        ("report", 2, "comparison"),
        ("export", 1, "export"),
        ("export", 1, "export/trec"),
    ],
)
def test_a_linked_folder_is_refused_before_anything_is_written(tmp_path, scheme, command, runs, link):
    make_run(tmp_path / "run")
    (tmp_path / "outside").mkdir()
    (tmp_path / "run" / link).parent.mkdir(exist_ok=True)
    (tmp_path / "run" / link).symlink_to(tmp_path / "outside")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match=f"{link} is a link"):
        invoke(command, *[f"{scheme}{tmp_path}/run"] * runs)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_linked_file_is_replaced_and_its_target_is_kept(tmp_path, scheme):
    make_run(tmp_path / "run")
    add_files(tmp_path, ["outside.html", "run/tables/mine.tex"])
    (tmp_path / "run/report.html").symlink_to(tmp_path / "outside.html")
    invoke("report", f"{scheme}{tmp_path}/run")
    assert (tmp_path / "outside.html").read_text() == "mine"
    assert "Ranking" in (tmp_path / "run/report.html").read_text()


def test_nothing_outside_is_removed_or_written_whatever_the_folder_holds(tmp_path):
    run = make_run(tmp_path / "run")
    outside = tmp_path / "outside"
    add_files(outside, ["systems.md", "part-0.parquet", "trec/a.run"])
    mine = xxhash.xxh3_128_hexdigest(b"mine")
    (outside / ".export-files.json").write_text(json.dumps({"trec/a.run": mine}))
    names = ["tables/systems.md", "../outside/systems.md", "queries/../../outside/systems.md"]
    (tmp_path / "run/.report-files.json").write_text(json.dumps(dict.fromkeys(names, mine)))
    for name in ("tables", "summary", "export"):
        (tmp_path / "run" / name).symlink_to(outside)
    before = files_in(outside)
    remove_derived_files(run.location)
    with pytest.raises(InputError, match="summary is a link"):
        write_summary(run)
    assert files_in(outside) == before
