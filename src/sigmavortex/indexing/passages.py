"""Where a corpus's index is, and streaming the corpus into its shards."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import repeat

from sigmavortex.cache.folders import indices_folder
from sigmavortex.datasets.loading import Dataset
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES
from sigmavortex.jobs.job import IndexOptions
from sigmavortex.storage import Location


def corpus_location(path: str, dataset: Dataset) -> Location:
    """The folder of one corpus within a named index."""
    return Location.of(path) / dataset.corpus_fingerprint[:16]


def index_location(dataset: Dataset, options: IndexOptions, cache: Location) -> Location:
    if options.path:
        return corpus_location(options.path, dataset)
    cut = f"in-{options.shards}" if options.shards else f"by-{options.shard_size}"
    return indices_folder(cache) / f"{dataset.corpus_fingerprint[:16]}-{cut}"


def stored_passages(
    dataset: Dataset, options: IndexOptions, location: Location, on_shard: Callable[[IndexFolder], object] = id
) -> IndexFolder:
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
    return IndexFolder.write(location, dataset.corpus_fingerprint, passages, sizes, lambda: dict(oddities), on_shard)
