"""Storage on S3, without Ray."""

import pytest
from drivers import USUAL_JUDGES, assert_same_tables
from typer.testing import CliRunner

from sigmavortex.cache.contents import contents
from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.storage import Location


def sigmavortex(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("store", ["disk", "s3"])
def test_folders_behave_alike_on_a_disk_and_on_s3(bucket, tmp_path, store):
    folder = Location.of(tmp_path) if store == "disk" else bucket / "plain"
    for name in ("b", "a/1", "ab", ".hidden"):
        (folder / name).write_bytes(name.encode())
    assert [child.name for child in folder.children()] == ["a", "ab", "b"]
    assert (folder / "b").children() == (folder / "absent").children() == []
    for name in ("a", "b", "absent"):
        (folder / name).remove()
    assert folder.children() == [folder / "ab"]
    with pytest.raises(FileNotFoundError):
        (folder / "b").read_bytes()
    assert (folder / "ab").on_this_machine().read_bytes() == b"ab"
    (folder / "ab").write_bytes(b"other")
    assert (folder / "ab").on_this_machine().read_bytes() == b"other"


def test_an_index_a_cache_and_a_run_live_on_s3(bucket, run_job):
    job, out = ["demo", "reader=null", *USUAL_JUDGES, "systems=[hybrid]", "block_size=8"], bucket / "out"
    where = ["--cache", bucket / "cache", "--in-process"]
    sigmavortex("index", *job, "index.shards=2", "--out", bucket / "index", *where)
    command = ["run", *job, f"index.path={bucket / 'index'}", "--out", out, *where]
    sigmavortex(*command, "report=false")
    part = (out / "queries").children()[0]
    part.write_bytes(part.read_bytes()[:100])
    sigmavortex(*command)
    assert_same_tables(out, run_job(systems=["hybrid"], block_size=8))
    assert RunFolder(out).info["resumed_rows"] == 0
    assert (out / "report.html").exists()
    with pytest.raises(InputError, match="another job"):
        sigmavortex(*command, "limit=3")
    sigmavortex("cache", "search", "--prune", "--cache", bucket / "cache")
    assert [item.name.partition("-")[0] for item in contents(bucket / "cache")] == ["encoder"]


def test_a_store_without_a_client_is_named():
    with pytest.raises(InputError, match="nowhere://"):
        Location.of("nowhere://bucket").exists()
