"""Where a corpus's index is, and streaming the corpus into its shards."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, repeat

from sigmavortex.cache.folders import indices_folder
from sigmavortex.datasets.loading import Dataset
from sigmavortex.errors import InputError
from sigmavortex.index import checksums
from sigmavortex.index.folder import FORMAT_VERSION, IndexFolder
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
    if folder := IndexFolder.open(location):
        folder = migrated(folder, dataset)
        return _write(dataset, location, folder.shard_sizes, on_shard) if folder.lacks(PASSAGES) else folder
    sizes: Iterable[int] = repeat(options.shard_size)
    if options.shards:
        size, longer = divmod(dataset.corpus.size, options.shards)
        sizes = [size + (shard < longer) for shard in range(options.shards)]
    return _write(dataset, location, sizes, on_shard)


def migrated(folder: IndexFolder, dataset: Dataset) -> IndexFolder:
    """An index of format 1 gains checksums and the corpus's own ids, in place. No vector is made again.

    The manifest is written last, so an interrupted migration starts over.
    """
    if folder.format_version == FORMAT_VERSION:
        return folder
    files = (file for part in folder.location.children() if part.name != PASSAGES.name for file in part.children())
    try:
        for file in files:
            if file.name.endswith(".arrow"):
                checksums.record(file)
        return _write(dataset, folder.location, folder.shard_sizes, id)
    except OSError as error:
        raise InputError(
            f"The index in {folder.location} has format 1, and could not be brought up to date ({error}). Run "
            "`sigmavortex index` on it once, as a user who may write to it."
        ) from error


def _write(
    dataset: Dataset, location: Location, sizes: Iterable[int], on_shard: Callable[[IndexFolder], object]
) -> IndexFolder:
    oddities: Counter[str] = Counter()
    # Data sets that give their own paragraphs other ids share an index, so it holds only a corpus file's ids.
    batches = replace(dataset.corpus, held_source_ids={}).batches(oddities)
    passages = chain.from_iterable(zip(batch.passages, batch.source_ids, strict=True) for batch in batches)
    sizes = chain(sizes, [1])  # one more reads the corpus to its end, where the last oddities may be
    return IndexFolder.write(location, dataset.corpus_fingerprint, passages, sizes, lambda: dict(oddities), on_shard)
