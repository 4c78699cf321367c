"""HyDE (Gao et al., 2023): search with a passage that the reader makes up.

The paper averages eight sampled passages with the question. Here there is one, decoded as the job's reader decodes.
"""

import numpy as np
import pandas as pd

from sigmavortex import Query

_WRITE = "Write a paragraph from an encyclopedia that answers the question.\n\nQuestion: {question}\nParagraph:"


def hyde(query: Query, k: int = 200, max_new_tokens: int = 64) -> pd.DataFrame:
    draft = query.read(_WRITE.format(question=query.text), max_new_tokens) or query.text
    both = query.encode([query.text])[0] + query.encode([draft], as_passages=True)[0]
    return query.dense(f"{query.text} {draft}", k, vector=both / max(np.linalg.norm(both), 1e-12))
