"""The shipped ids draw the reference samples from a larger file in another order."""

import json
import runpy

import pytest

from sigmavortex.datasets.cards import built_in_cards
from sigmavortex.datasets.containers.files import read_file
from sigmavortex.errors import InputError
from sigmavortex.locations import BUILTIN
from sigmavortex.yaml_files import read_mapping

draw = runpy.run_path(str(BUILTIN / "results/reference/draw_samples.py"))["draw"]


@pytest.mark.parametrize("name", ["hotpotqa", "2wiki", "musique", "nq"])
def test_both_samples_are_drawn_from_one_file_that_holds_them(real_data, tmp_path, name):
    file = read_mapping(built_in_cards()[name])["file"]
    records = [record for split in ("fit", "dev") for _, record in read_file(real_data / split / file)]
    (official := tmp_path / "official.json").write_text(json.dumps(records[::-1]))
    for split in ("dev", "fit"):
        assert "Its content is that of the reference results" in draw(split, name, official, tmp_path)
    with pytest.raises(InputError, match="lacks"):
        draw("dev", name, real_data / "fit" / file, tmp_path / "other")
