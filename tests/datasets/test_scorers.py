import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmavortex.datasets.scorers import SCORERS, has_answer, score_answer
from sigmavortex.errors import InputError


# The values that the official functions give.
@pytest.mark.parametrize(
    ("prediction", "golds", "em", "hotpot_f1", "musique_f1"),
    [
        ("The  Beatles!", ["beatles"], 1, 1, 1),
        ("Jean-Paul", ["Jean Paul"], 0, 0, 0),
        ("the-end", ["end"], 0, 0, 0),
        ("1,000", ["1000"], 1, 1, 1),
        ("1914–1918", ["1914-1918"], 0, 0, 0),
        ("caf\u00e9", ["cafe\u0301"], 0, 0, 0),
        ("york york york", ["new york york city"], 0, 0.5714, 0.5714),
        ("Paris France", ["France Paris"], 0, 1, 1),
        ("yes it is", ["yes"], 0, 0, 0.5),
        ("no", ["No Doubt"], 0, 0, 0.6667),
        ("", ["The The"], 1, 0, 1),
        ("Bob Scott", ["Bobby Scott", "Bob"], 0, 0.6667, 0.6667),
    ],
)
def test_the_official_cases(prediction, golds, em, hotpot_f1, musique_f1):
    for scorer, f1 in [("hotpotqa", hotpot_f1), ("2wiki", hotpot_f1), ("musique", musique_f1), ("squad", musique_f1)]:
        assert score_answer(scorer, prediction, golds) == pytest.approx((em, f1), abs=1e-4)


def test_nq_decomposes_accents_and_matches_empty_golds():
    assert score_answer("nq", "caf\u00e9", ["cafe\u0301"]) == (1, 1)
    assert score_answer("nq", "", ["---"])[0] == 1


def test_an_unknown_scorer_is_refused():
    with pytest.raises(InputError, match="Did you mean 'hotpotqa'"):
        score_answer("hotpot", "a", ["a"])


@given(st.sampled_from(sorted(SCORERS)), st.text(), st.text())
def test_scores_are_symmetric_fractions_and_another_gold_never_lowers_them(scorer, one, other):
    em, f1 = score_answer(scorer, one, [other])
    assert em in (0, 1)
    assert 0 <= f1 <= score_answer(scorer, one, [other, one])[1] <= 1
    assert (em, f1) == score_answer(scorer, other, [one])


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("art", "a party", False),
        ("U.S.", "the US army", False),
        ("Paris", "Paris's mayor", True),
        ("", "anything", True),
        ("", "", True),
        ("May\u00a018 , 2018", "on may 18, 2018.", True),
        ("caf\u00e9", "the CAFE\u0301", True),
        ("cafe", "the caf\u00e9", False),
        ("the Seine", "a Seine boat", False),
    ],
)
def test_has_answer_as_dpr_defines_it(answer, text, expected):
    assert has_answer(text, ["absent", answer]) is expected


@pytest.mark.parametrize(
    ("prediction", "gold", "em", "f1"),
    [
        ("“维拉湖”。", "维拉湖", 1, 1),
        ("在维拉湖边", "维拉湖", 0, 0.75),
        ("１９３１ 年", "1931年", 1, 1),
        ("the NFL联盟", "nfl", 0, 0.5),
        ("東京タワー", "タワー", 0, 0.75),
    ],
)
def test_scripts_without_spaces_are_scored_by_characters(prediction, gold, em, f1):
    assert score_answer("characters", prediction, [gold]) == pytest.approx((em, f1))
    assert {score_answer(official, prediction, [gold]) for official in ("nq", "hotpotqa", "2wiki", "musique")} == {
        (0, 0)
    }


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("维拉湖", "河流入维拉湖中", True),
        ("308", "丢了308分", True),
        ("30", "丢了308分", False),
        ("แม่น้ำ", "ริมแม่น้ำปิง", True),
    ],
)
def test_has_answer_finds_words_that_no_space_sets_off(answer, text, expected):
    assert has_answer(text, [answer]) is expected


@pytest.mark.parametrize("scorer", ["general", "characters"])
@pytest.mark.parametrize(
    "pair",
    [
        *["#|!", "?|!", "15|1.5", "1,5|15", "-3|3", ".5|5", "1/2|12", "3:45|345", "2-1|21", "1e-5|1e5", "5'11|511"],
        *["C|C++", "C#|C++", "$5|€5", "5%|5", "<3|>3", "!=|=", "O-|O+", "O-|O", "A|", "A|The", "vitamin A|vitamin"],
    ],
)
def test_without_an_official_scorer_a_number_or_a_symbol_makes_a_difference(scorer, pair):
    one, other = pair.split("|")
    assert score_answer(scorer, one, [other])[0] == 0


@pytest.mark.parametrize(
    "pair",
    [
        *["The  Beatles!|beatles", "1,000|1000", "1.5.|1.5", "U.S.|US", "“Paris”|Paris", "**Paris**.|Paris", "(A)|a"],
        *["50 %|50%", "−3|-3", "1914–1918|1914-1918", "May 18 , 2018|May 18, 2018", "O’Neil|O'Neil", "`ls`|ls"],
        *["caf\u00e9|cafe\u0301", "C++.|c++", "#|#"],
    ],
)
def test_the_punctuation_of_prose_makes_none(pair):
    one, other = pair.split("|")
    assert score_answer("general", one, [other]) == (1, 1)


def test_triviaqa_takes_punctuation_for_a_space():
    assert score_answer("triviaqa", "Jean-Paul’s", ["jean paul s"]) == (1, 1)
    assert score_answer("triviaqa", "1,000", ["1000"]) == (0, 0)
