import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.hashing import text_key
from sigmavortex.index.link_fields import headings, name_keys, names_in, plain_words, title_keys
from sigmavortex.records import Passage
from sigmavortex.stages.calibrated.digest import digest_of


def test_names_are_runs_of_capitals_and_their_pieces():
    found = {name.text: name.whole for name in names_in("She left the Bank of New Zealand for C.D. Málaga in 1990.")}
    assert found["bank of new zealand"] and found["new zealand"] and found["cd malaga"]
    assert not found["zealand"]
    assert not {"she", "1990", "left", "bank of"} & found.keys()


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        ("The Glass Harbour (1961 film)", "a film.", ("glass harbour",)),
        ("Eastmere, Ohio", "a town.", ("eastmere ohio", "eastmere")),
        ("Salt &amp; Rope", "a band.", ("salt rope",)),
        ("Ned Varley", "Edward John Varley was a sailor.", ("ned varley", "edward john varley", "edward varley")),
        ("", "Eastmere is a town in Ohio.", ("eastmere",)),
        ("", "nothing has a capital here.", ()),
    ],
)
def test_headings(title, text, expected):
    assert headings(Passage.of(title, text)) == expected


def test_a_mention_has_the_key_of_the_title_that_it_links_to():
    film = Passage.of("The Glass Harbour", "A film by Inês Roque, shot in one winter.")
    director = Passage.of("Inês Roque (director)", "She made four films.")
    assert title_keys(director).keys() == {text_key("ines roque")} <= name_keys(film).keys()


@given(st.text(max_size=30), st.text(st.sampled_from("AB ab.,é中1'\n(") | st.characters(codec="utf-8"), max_size=200))
def test_the_index_and_the_features_see_the_same_names(title, text):
    passage = Passage.of(title, text)
    assert set(map(text_key, digest_of(passage).names)) == set(name_keys(passage))
    assert all(word == word.lower() for word in plain_words(text))
