import msgpack
import numpy as np
import pytest

from sigmavortex.hashing import text_key
from sigmavortex.model_io import CAUSAL_SIZE, SYNTACTIC_SIZE
from sigmavortex.settings.models import ParserSpec


def test_a_parse_gives_unit_arms_entities_and_causal_density(run):
    parses = run(ParserSpec(), "parse", ["Heavy rain caused floods in Paris.", "Snow is white.", ""])
    (arms, entities, density), plain, empty = parses
    syntactic, causal = np.split(np.frombuffer(arms, np.float32), [SYNTACTIC_SIZE])
    assert len(causal) == CAUSAL_SIZE
    assert [np.linalg.norm(syntactic), np.linalg.norm(causal)] == pytest.approx([1, 1])
    assert (entities, density) == ([text_key("paris")], 1 / 7)
    assert plain[2] == 0
    assert empty == (bytes(len(arms)), [], 0)
    assert msgpack.unpackb(msgpack.packb(parses)) == [list(parse) for parse in parses]
