"""The features are pinned, because stored weights are only right while each keeps its meaning.

After a change that is meant, raise the weights' `format`, fit them again, delete features.csv and run this once.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from sigmavortex.stages.calibrated.search.trees import Trees

STORED = Path(__file__).with_name("features.csv")
QUESTION = "In which county was the builder of the ferry Silver Tern born?"
PASSAGES = {
    "Silver Tern (ferry)": "Silver Tern is a ferry of Lake Orrin. Its builder was Ned Varley, at Kell Yard.",
    "Ned Varley": "Edward Varley was a shipwright. Ned Varley was born in Eastmere, and he founded Kell Yard.",
    "Eastmere": "Eastmere is a town in Harrow County, on the shore of Lake Orrin.",
    "Silver Tern (novel)": "Silver Tern is a novel about a lighthouse keeper who was born at sea.",
    "Kell Yard": "Kell Yard built a ferry every year. It closed in 1931.",
    "Lake Orrin": "Lake Orrin lies between Harrow County and the hills.",
}


def test_each_feature_keeps_its_value(scripted, monkeypatch):
    tables = []

    def by_rule(trees, features, is_scored):
        """It stands in for all the trees, so that new weights do not move the chains."""
        table = pd.DataFrame(
            {name: np.broadcast_to(each, is_scored.shape)[is_scored] for name, each in features.items()}
        )
        tables.append(table.astype(float))
        merit = sum(features[name] for name in ("bm25", "joint", "expected") if name in features)
        return np.where(is_scored, 3 * merit - 1, -np.inf)

    monkeypatch.setattr(Trees, "log_odds", by_rule)
    datasets = scripted.dataset(QUESTION, PASSAGES)
    scripted.run(datasets=datasets, systems=["calibrated"], reader=None, set={"sigma": False})

    first, _, step, _, final, evidence = tables
    by_trees = {"first": first, "step": step.drop(columns=first.columns), "final": final, "evidence": evidence}
    found = pd.concat({name: table.T for name, table in by_trees.items()}, names=["trees", "feature"]).rename(
        columns=str
    )
    if not (was_stored := STORED.exists()):
        found.to_csv(STORED, float_format="%.4g")
    assert was_stored, "The features are now stored. Run the test again."
    pd.testing.assert_frame_equal(found, pd.read_csv(STORED, index_col=[0, 1]), rtol=1e-3, atol=1e-4)
