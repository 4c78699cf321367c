import subprocess
import sys
import tempfile
from pathlib import Path

from drivers import wait_until
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.cache import segment
from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import Shelf, key_of
from sigmavortex.storage import Location


def entries_of(numbers):
    return {key_of(number): Entry(str(number).encode() * 3, number / 2) for number in numbers}


def write(shelf, numbers):
    shelf.put(entries_of(numbers))
    shelf.flush()


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 300), max_size=20)), max_size=40))
def test_two_writers_lose_nothing_while_they_merge_each_others_segments(writes):
    with tempfile.TemporaryDirectory() as folder:
        shelves = [Shelf(Location.of(folder)) for _ in range(3)]
        for second, numbers in writes:
            write(shelves[second], numbers)
            assert shelves[not second].get(list(entries_of(numbers)), look_again=True) == entries_of(numbers)
        written = entries_of(number for _, numbers in writes for number in numbers)
        assert [shelf.get(list(entries_of(range(301)))) for shelf in shelves] == [written] * 3


def test_many_small_writes_leave_few_files_and_a_lookup_reads_only_its_own_entry(tmp_path, monkeypatch):
    shelf, read = Shelf(Location.of(tmp_path)), []
    for start in range(0, 20_000, 40):
        write(shelf, range(start, start + 40))
    assert len(list(tmp_path.iterdir())) < 24
    monkeypatch.setattr(segment, "_checked", lambda *given, real=segment._checked: read.append(given) or real(*given))
    assert Shelf(Location.of(tmp_path)).get([key_of(777), key_of(-1)]) == entries_of([777])
    assert len(read) == 1


def test_entries_reach_the_disk_unasked(tmp_path):
    Shelf(Location.of(tmp_path)).put(entries_of([1]))
    assert wait_until(lambda: Shelf(Location.of(tmp_path)).get([key_of(1)]), seconds=20) == entries_of([1])


def test_any_changed_byte_is_a_miss_of_few_entries_and_never_a_wrong_one(tmp_path):
    entries = entries_of(range(6))
    write(Shelf(Location.of(tmp_path)), range(6))
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    for place in range(len(whole)):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        left = Shelf(Location.of(tmp_path)).get(list(entries))
        assert left.items() <= entries.items()
        assert len(left) >= 5 or place < 8 * 6  # a changed key can mislead the search for others


def test_a_claim_keeps_other_processes_off_until_the_entry_is_written(tmp_path):
    def other_can_claim():
        code = (
            "import sys; from sigmavortex.cache.shelf import *; from sigmavortex.storage import Location;"
            "print(Shelf(Location.of(sys.argv[1])).claim(key_of(1)))"
        )
        return subprocess.check_output([sys.executable, "-c", code, Path(tmp_path)], text=True).strip() == "True"

    shelf = Shelf(Location.of(tmp_path))
    assert shelf.claim(key_of(1)) and not other_can_claim()
    write(shelf, [1])
    assert other_can_claim()


def test_an_object_store_is_not_listed_for_each_request(tmp_path, monkeypatch):
    listings, children = [], Location.children
    monkeypatch.setattr(Location, "children", lambda self: listings.append(self) or children(self))
    monkeypatch.setattr("sigmavortex.cache.shelf._SECONDS_BETWEEN_LISTINGS", 600)
    shelf = Shelf(Location.of(f"memory://{tmp_path.name}"))
    for number in range(20):
        assert shelf.get([key_of(number)], look_again=True) == {}
        shelf.put({key_of(number): Entry(b"x", 0.0)})
        shelf.flush()
    assert len(shelf.get(list(map(key_of, range(20))))) == 20 and len(listings) == 1
