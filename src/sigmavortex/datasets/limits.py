"""Limits on what is read. The largest published records, in DPR's training files, hold about 120,000 characters."""

import zipfile
from collections.abc import Iterable
from typing import IO, Any

from sigmavortex.errors import InputError

MAX_RECORD_CHARS = 16_000_000
MAX_NESTING = 32
# Up to here a JSON file is read whole. Past it, only JSON Lines and lists can be read, as they can be streamed.
MAX_JSON_BYTES = 128_000_000
# Questions are held in memory. MS MARCO's training set has 0.8 million.
MAX_QUESTIONS = 2_000_000
# Real text unpacks to under 10 times its packed size. Small files may unpack by any factor.
MAX_EXPANSION = 100
SMALL_FILE_BYTES = 32_000_000


def too_large(place: str) -> InputError:
    return InputError(f"{place}: the record is over the limit of {MAX_RECORD_CHARS:,} characters.")


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: the record is nested deeper than the limit of {MAX_NESTING} levels.")


def check_expansion(name: str, packed_bytes: int, unpacked_bytes: int, allowance: int = SMALL_FILE_BYTES) -> None:
    if unpacked_bytes > max(allowance, MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{name} unpacks to over the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, save it as uncompressed JSON Lines or CSV."
        )


def check_archive(file: IO[bytes], name: str) -> None:
    """For Word's and Excel's files, which are zip archives."""
    members = zipfile.ZipFile(file).infolist()
    check_expansion(name, sum(member.compress_size for member in members), sum(member.file_size for member in members))


def check_question_count(count: int, place: str) -> None:
    if count > MAX_QUESTIONS:
        raise InputError(f"{place}: the file is over the limit of {MAX_QUESTIONS:,} questions. Split it.")


def check_shape(record: Any, place: str) -> None:
    level, size = [record], 0
    for _ in range(MAX_NESTING + 1):
        size += sum(len(value) if isinstance(value, str | bytes) else 1 for value in level)
        if size > MAX_RECORD_CHARS:
            raise too_large(place)
        if not (containers := _containers(level)):
            return
        level = _children(containers)
    raise too_deep(place)


def is_too_deep(records: Iterable[Any]) -> bool:
    containers = _containers(records)
    for _ in range(MAX_NESTING):
        containers = _containers(_children(containers))
    return bool(containers)


def _containers(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if type(value) is dict or type(value) is list]


def _children(containers: list[Any]) -> list[Any]:
    return [child for value in containers for child in (value.values() if type(value) is dict else value)]
