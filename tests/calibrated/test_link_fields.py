import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.index.lexical.link_fields import LINK_FIELDS
from sigmavortex.index.lexical.names import headings, names_in
from sigmavortex.index.lexical.word_forms import longer_phrase_keys, phrase_key, plain_words, stems_of, word_key
from sigmavortex.records import Passage


def keys_of(field, passage):
    return set(LINK_FIELDS[field]([passage])["keys"][0].as_py())


def test_names_are_runs_of_capitals_and_their_pieces():
    names = names_in("She left the Bank of New Zealand for C.D. Málaga in 1990.")
    found = {" ".join(name.words): name.is_whole for name in names}
    assert found["bank of new zealand"] and found["new zealand"] and found["cd malaga"]
    assert not found["zealand"]
    assert not {"she", "1990", "left", "bank of"} & found.keys()


@pytest.mark.parametrize(
    ("title", "text", "expected"),
    [
        ("The Glass Harbour (1961 film)", "a film.", ["glass harbour"]),
        ("Eastmere, Ohio", "a town.", ["eastmere ohio", "eastmere"]),
        ("Salt &amp; Rope", "a band.", ["salt rope"]),
        ("Ned Varley", "Edward John Varley was a sailor.", ["ned varley", "edward john varley", "edward varley"]),
        ("", "Eastmere is a town in Ohio.", ["eastmere"]),
        ("", "nothing has a capital here.", []),
    ],
)
def test_headings(title, text, expected):
    assert [" ".join(heading) for heading in headings(Passage.of(title, text))] == expected


@pytest.mark.parametrize(
    ("mention", "title"),
    [("A film by Inês Roque, shot in winter.", "Inês Roque (director)"), ("Он снят в Варшаве зимой.", "Варшава")],
)
def test_a_mention_has_the_key_of_the_title_that_it_links_to(mention, title):
    [key] = keys_of("titles", Passage.of(title, "text."))
    assert key in keys_of("names", Passage.of("The Glass Harbour", mention))


def test_chinese_is_matched_by_pairs_of_characters():
    assert stems_of("华沙") < stems_of("他出生于华沙。") and not stems_of("沙华") & stems_of("他出生于华沙。")


def test_a_chinese_title_is_followed_without_capitals(scripted):
    passages = {
        f"村庄{name}": f"村庄{name}位于山区，导演很少来到这里。" for name in "甲乙丙丁戊己庚辛壬癸子丑寅卯辰巳午未申酉"
    }
    passages |= {"玻璃港": "玻璃港是一部电影，导演是林远舟。", "林远舟": "林远舟生于厦门。"}
    datasets = scripted.dataset("玻璃港的导演在哪里出生？", passages, gold=["玻璃港", "林远舟"])
    run = scripted.run(datasets=datasets, systems=["calibrated"], reader=None, set={"sigma": False})
    assert run.read("queries")["recall_at_2"].tolist() == [1]


@given(st.text(max_size=30), st.text(st.sampled_from("AB ab.,é中1'\n(") | st.characters(codec="utf-8"), max_size=200))
def test_any_passage_has_a_row_in_each_field_and_its_headings_are_among_its_names(title, text):
    passage = Passage.of(title, text)
    assert keys_of("titles", passage) <= keys_of("names", passage) and 0 not in keys_of("stems", passage)


@given(st.text(max_size=40))
def test_a_phrase_has_one_key_whether_it_is_built_at_once_or_word_by_word(text):
    key = np.zeros(1, np.int64)
    for word in plain_words(text):
        key = longer_phrase_keys(key, np.array([word_key(word)]))
    assert key[0] == phrase_key(plain_words(text))
