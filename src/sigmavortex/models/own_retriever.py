"""A user's retriever class: `build(passages, folder)`, `load(folder)` and `search(texts, k)`."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.model_io import Hit, SearchCall
from sigmavortex.settings.models import OwnRetrieverSpec
from sigmavortex.storage import Location
from sigmavortex.user_code.loading import opened

# Written last, so that a build which was cut off is made again.
_DONE = "built.json"


def build_folder(spec: OwnRetrieverSpec, corpus: str) -> Location:
    """It is named by the corpus, and by the retriever's code, parameters and declared inputs."""
    return Location(str(spec.builds)) / f"{corpus[:16]}-{spec.key[:16]}"


def is_built(spec: OwnRetrieverSpec, corpus: str) -> bool:
    return (build_folder(spec, corpus) / _DONE).exists()


class OwnRetriever:
    def __init__(self, spec: OwnRetrieverSpec, threads: int) -> None:
        self._spec = spec
        self._loaded: dict[str, Any] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="sigmavortex-")

    def build(self, corpora: Sequence[tuple[str, Sequence[str]]]) -> list[None]:
        """Each is a corpus's hash, and the files of its passages."""
        for corpus, files in corpora:
            target = build_folder(self._spec, corpus)
            with tempfile.TemporaryDirectory(dir=self._scratch.name) as made, opened(self._spec.plugin) as make:
                make().build(_passages(files), Path(made))
                names = sorted(str(path.relative_to(made)) for path in Path(made).rglob("*") if path.is_file())
                for name in names:
                    with Path(made, name).open("rb") as source, (target / "files" / name).writing() as file:
                        shutil.copyfileobj(source, file)
            (target / _DONE).write_json({"name": self._spec.name, "files": names})
        return [None] * len(corpora)

    def search(self, calls: Sequence[SearchCall]) -> list[list[Hit]]:
        found: dict[SearchCall, list[Hit]] = {}
        with opened(self._spec.plugin) as make:
            for corpus, depth in dict.fromkeys((call.corpus, call.depth) for call in calls):
                if corpus not in self._loaded:
                    (retriever := make()).load(self._on_this_machine(corpus))
                    self._loaded[corpus] = retriever
                batch = [call for call in calls if (call.corpus, call.depth) == (corpus, depth)]
                rankings = list(self._loaded[corpus].search([call.text for call in batch], depth))
                if len(rankings) != len(batch):
                    raise InputError(f"`search` gave {len(rankings)} rankings for {len(batch)} texts.")
                found |= {call: _hits(ranking)[:depth] for call, ranking in zip(batch, rankings, strict=True)}
        return [found[call] for call in calls]

    def _on_this_machine(self, corpus: str) -> Path:
        built = build_folder(self._spec, corpus)
        if built.is_local:
            return Path((built / "files").url)
        for name in (built / _DONE).read_json()["files"]:
            Location.of(Path(self._scratch.name, corpus, name)).write_bytes((built / "files" / name).read_bytes())
        return Path(self._scratch.name, corpus)


load = OwnRetriever


def _passages(files: Sequence[str]) -> Iterator[pd.DataFrame]:
    """A shard at a time, so that a corpus need not fit in memory."""
    for file in files:
        shard = pa.ipc.open_file(pa.memory_map(str(Location(file).on_this_machine()))).read_all()
        yield shard.select(["id", "title", "text"]).rename_columns(["passage_id", "title", "text"]).to_pandas()


def _hits(ranking: Any) -> list[Hit]:
    try:
        return [Hit(str(passage_id), float(score)) for passage_id, score in ranking]
    except (TypeError, ValueError):
        raise InputError("`search` gives a list of (passage_id, score) for each text, best first.") from None
