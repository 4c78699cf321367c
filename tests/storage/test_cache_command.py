"""`sigmavortex cache`."""

import os
import time

import pytest

from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import Shelves
from sigmavortex.errors import InputError
from sigmavortex.index.folder import IndexFolder
from sigmavortex.records import Passage
from sigmavortex.storage import Location

HASH = "0123456789abcdef" * 2


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


def age(folder, pattern, days):
    for file in folder.glob(pattern):
        os.utime(file, (time.time() - days * 86_400,) * 2)


@pytest.fixture
def filled(tmp_path):
    shelves = Shelves(Location.of(tmp_path))
    for kind, name in {"encoder": "a/minilm", "reader": "google/flan-t5-base"}.items():
        (shelves.folder / f"{kind}-{HASH[:24]}" / "model.json").write_json({"name": name, "precision": "int8"})
    for name in (
        f"encoder-{HASH[:24]}/encode_queries",
        f"reader-{HASH[:24]}/read",
        f"findings-{HASH[:16]}",
        f"search-{HASH[:16]}/vectors-{HASH[:16]}",
    ):
        shelves[name].claim(bytes(16))
        shelves[name].put({bytes(16): Entry(b"output", 0.1)})
    shelves.flush()
    IndexFolder.write(Location.of(tmp_path / f"indices/{HASH[:16]}-by-9"), HASH, [(Passage.of("A", "B"), "")], [9])
    return tmp_path


def test_it_shows_each_entry_and_removes_nothing_unasked(sigmavortex, filled):
    before, shown = files_in(filled), sigmavortex("cache", "--cache", filled)
    assert {line.partition("-")[0] for line in shown.splitlines()[:-1]} == {
        "encoder",
        "reader",
        "search",
        "findings",
        "index",
    }
    assert "google/flan-t5-base" in shown
    assert "1 passages" in shown
    sigmavortex("cache", "--cache", filled, "--prune")
    assert files_in(filled) == before
    with pytest.raises(InputError, match="Did you mean 'reader'"):
        sigmavortex("cache", "raeder", "--cache", filled, "--prune")


def test_it_prunes_by_name_and_by_age(sigmavortex, filled):
    before = files_in(filled)
    age(filled, "calls-2/reader-*/**/*", days=40)
    age(filled, "calls-2/encoder-*/model.json", days=40)
    sigmavortex("cache", "--cache", filled, "--prune", "--older-than", 30)
    sigmavortex("cache", "index", "--cache", filled, "--prune")
    assert files_in(filled) == {name for name in before if not name.startswith(("calls-2/reader", "indices"))}
    assert not list(filled.glob("indices/*"))


def test_only_old_leftovers_go_as_a_new_one_may_be_a_live_runs(sigmavortex, filled):
    old, new = (filled / "calls-2" / f"findings-{HASH[:16]}" / f".{digit * 32}.partial" for digit in "01")
    old.touch()
    new.touch()
    age(old.parent, old.name, days=1)
    sigmavortex("cache", "--cache", filled, "--prune")
    assert (old.exists(), new.exists()) == (False, True)


def test_it_never_removes_what_is_not_the_caches(sigmavortex, filled):
    (shelf,) = filled.glob("calls-2/reader-*/read")
    own = ["notes.txt", "calls-2/mine/a.msgpack", "indices/mine/00000.arrow", f"elsewhere/{HASH}.msgpack"]
    own += [str((shelf / "notes.txt").relative_to(filled))]
    for name in own:
        (Location.of(filled) / name).write_bytes(b"mine")
    (shelf.parent / "linked").symlink_to(filled / "elsewhere")
    sigmavortex("cache", "--cache", filled, "--prune", "--older-than", 0)
    assert files_in(filled) == set(own)
