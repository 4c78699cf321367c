"""Bringing a corpus's index up to what some configurations need."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from shutil import disk_usage
from typing import Any

from rich.console import Console
from rich.filesize import decimal

from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.executors.executor import Executor, Services
from sigmavortex.executors.progress import bar
from sigmavortex.executors.tally import Tally
from sigmavortex.index.building import build_part
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part, needed_parts
from sigmavortex.indexing.estimate import estimate
from sigmavortex.indexing.named_index import corpus_location
from sigmavortex.jobs.job import IndexOptions
from sigmavortex.records import Failure
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location
from sigmavortex.terminal import plain

# Up to here each text's vector and parse is cached too, so that corpora which overlap, or an edited one, pay only for
# what is new. Past it that would double the disk, and the shard is what a crash can lose.
_MOST_TEXTS_CACHED = 200_000
_FEWEST_ANNOUNCED = 50_000
_METHODS = {"vectors": "encode_passages", "parse": "parse"}
_VERBS = {"vectors": "Encoding", "parse": "Parsing", "field": "Listing words", "approximate": "Training FAISS"}


def indices_folder(cache: Location) -> Location:
    return cache / "indices"


def index_location(dataset: Dataset, options: IndexOptions, cache: Location) -> Location:
    if options.path:
        return corpus_location(options.path, dataset)
    cut = f"in-{options.shards}" if options.shards else f"by-{options.shard_size}"
    return indices_folder(cache) / f"{dataset.corpus_fingerprint[:16]}-{cut}"


def stored_passages(dataset: Dataset, options: IndexOptions, location: Location) -> IndexFolder:
    """The index's folder, with the corpus streamed into it unless it is there, whole."""
    folder = IndexFolder.open(location)
    if folder and not folder.lacks(PASSAGES):
        return folder
    sizes: Iterable[int] = repeat(options.shard_size)
    if folder:
        sizes = [folder.count([shard]) for shard in folder.shards] + [1]  # the last reads to the end
    elif options.shards:
        size, longer = divmod(sum(1 for _ in dataset.passages()), options.shards)
        sizes = [size + (shard < longer) for shard in range(options.shards)] + [1]
    oddities: Counter[str] = Counter()
    passages = (passage for _, passage in dataset.corpus.numbered(oddities))
    return IndexFolder.write(location, dataset.corpus_fingerprint, passages, sizes, lambda: dict(oddities))


def parts_for(configurations: Iterable[Settings]) -> list[Part]:
    return list({part.name: part for settings in configurations for part in needed_parts(settings)}.values())


def announce(folder: IndexFolder, parts: Sequence[Part], name: str, console: Console) -> None:
    """The size of a large index that is about to be built, while there is still time to stop."""
    if folder.size < _FEWEST_ANNOUNCED or not any(folder.lacks(part) for part in parts):
        return
    needs = estimate(parts, folder.size, folder.text_bytes, folder.count([0]))
    free = f" The disk has {decimal(disk_usage(folder.location.url).free)} free." if folder.location.is_local else ""
    console.print(plain(f"{name}: {needs}.{free}"), markup=False, highlight=False)


def build(executor: Executor, folder: IndexFolder, parts: Sequence[Part], name: str, console: Console) -> Tally:
    tally = Tally()
    for part in parts:
        if not (shards := folder.lacks(part)):
            continue
        tasks = [(folder, shard, part) for shard in shards]
        if part.kind not in _VERBS:
            list(executor.map(_build_shard, tasks))
            continue
        done = folder.size - folder.count(shards)
        poll = _served_since_now(executor, _METHODS[part.kind]) if part.kind in _METHODS else None
        with bar(console, f"{_VERBS[part.kind]}: {name}", folder.size, done, poll) as advance:
            for count, own in executor.map(_build_shard, tasks):
                tally.add(own)
                advance(0 if poll else count)
    return tally


def _served_since_now(executor: Executor, method: str) -> Any:
    before = executor.served()[method]
    return lambda: executor.served()[method] - before


def _build_shard(services: Services, folder: IndexFolder, shard: int, part: Part) -> tuple[int, Tally]:
    tally = Tally()

    def ask(model: ModelSpec, method: str, texts: list[str]) -> list[Any]:
        answers = services.calls.ask(model, method, texts, folder.size <= _MOST_TEXTS_CACHED)
        if failure := next((output for output in answers.outputs if isinstance(output, Failure)), None):
            raise InputError(f"The {model.label} failed on a passage: {failure.reason}. Run again to resume.")
        tally.add(Tally(Counter({model.label: len(texts)}), Counter({model.label: answers.computed})))
        return answers.outputs

    build_part(folder, shard, part, ask)
    return folder.count([shard]), tally
