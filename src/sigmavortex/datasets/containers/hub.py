"""One split of a data set on the Hugging Face hub, or of a folder that is laid out like one."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sigmavortex.datasets.containers.batch import Placed
from sigmavortex.datasets.limits import check_shape
from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint


class HubSplit(NamedTuple):
    records: Iterator[Placed]
    # The commit that was read. A folder has none.
    revision: str | None


def read_hub(repository: str, config: str | None, split: str | None, revision: str | None = None) -> HubSplit:
    import datasets

    # The library caches a configuration as a whole, and offline it takes the latest copy. So each choice of split and
    # revision gets a cache of its own.
    cache = Path(datasets.config.HF_DATASETS_CACHE, "sigmavortex", fingerprint(split, revision)[:16])
    try:
        builder = datasets.load_dataset_builder(repository, config, revision=revision, cache_dir=str(cache))
        files = builder.config.data_files
        split = _keep_only(files, split, repository) if files else split or next(iter(builder.info.splits))
        builder.download_and_prepare(verification_mode="no_checks")  # the checks expect every split
        rows = builder.as_dataset(split)
    except InputError:
        raise
    except Exception as error:  # the library raises a dozen unrelated types
        raise InputError(f"Cannot load {repository}: {error}\nTo read a local file, give its `path`.") from error
    return HubSplit(_placed(rows, repository), None if Path(repository).is_dir() else builder.hash)


def _keep_only(files_by_split: dict[str, Any], split: str | None, repository: str) -> str:
    """Removes the files of the other splits, so that they are not downloaded. Returns the split."""
    names = [str(name) for name in files_by_split]
    if not split and len(names) == 1:
        return names[0]
    # The library's own forms work too: `train[:100]`, `train+test` and `all`.
    chosen = names if split == "all" else re.findall(r"[\w.]+", split or "")
    if not split or set(names).isdisjoint(chosen):
        raise InputError(f"{repository} has the splits {', '.join(names)}. Choose one with `split`.")
    for name in set(names).difference(chosen):
        del files_by_split[name]
    return split


def _placed(rows: Any, repository: str) -> Iterator[Placed]:
    for number, record in enumerate(rows, 1):
        check_shape(record, place := f"{repository}, row {number}")
        yield place, record
