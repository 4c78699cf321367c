"""The records of JSON Lines, of a JSON array, or of one JSON object that holds them."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import ijson

from sigmavortex.datasets.containers.batch import Batch, Placed, Wanted, in_batches
from sigmavortex.datasets.containers.json_objects import numbered_records, records_in
from sigmavortex.datasets.containers.lines import BLOCK_BYTES, Lines
from sigmavortex.datasets.limits import MAX_JSON_BYTES, MAX_RECORD_CHARS, check_shape, is_too_deep, too_deep, too_large
from sigmavortex.errors import InputError

_VALUE_START = re.compile(r"[^\s\ufeff]")
_LINE_OF_JSON = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*(\xef\xbb\xbf)?\{")
# Where SQuAD, TriviaQA, LlamaIndex and RAGChecker keep their records.
_WRAPPED_LIST = re.compile(rb'"(data|examples|results)"\s*:\s*\[', re.I)
# Decimals stay as they were written, so an answer of 1.50 is not scored as 1.5. Python and pandas write NaN.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


def json_batches(stream: IO[bytes], name: str, wanted: Wanted) -> Iterator[Batch]:
    start = stream.read(BLOCK_BYTES)
    if not _is_lines(start):  # unless its first line is very long
        start += stream.read(MAX_JSON_BYTES)
    stream.seek(0)
    if _is_lines(start):
        del start
        yield from _lines(Lines(stream, name), name)
    elif len(start) > MAX_JSON_BYTES:
        start = start[:BLOCK_BYTES]
        yield from in_batches(_streamed(stream, name, start))
    else:
        yield from in_batches(_whole(start.decode(), name, wanted))


def _is_lines(start: bytes) -> bool:
    return bool(_LINE_OF_JSON.match(start, len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8)))


def _lines(lines: Lines, name: str) -> Iterator[Batch]:
    """A block is decoded in one call if each of its lines is one object."""
    while block := lines.next_block().decode():
        texts, first = block.removesuffix("\n").split("\n"), lines.count + 1
        lines.count += len(texts)
        try:
            records = _DECODER.decode(f"[{','.join(texts)}]") if len(block) <= MAX_RECORD_CHARS else []
        except (ValueError, RecursionError):
            records = []
        if len(records) == len(texts) and set(map(type, records)) == {dict} and not is_too_deep(records):
            yield Batch.numbered(records, f"{name}, line", first)
        else:
            yield from in_batches(_records(_values(block, name, first), name))


def _whole(text: str, name: str, wanted: Wanted) -> Iterable[Placed]:
    values = list(_values(text, name, 1))
    is_one_object = len(values) == 1 and isinstance(values[0][1], dict)
    held = records_in(values[0][1], name, wanted) if is_one_object else None
    return _records(values, name) if held is None else held


def _values(text: str, name: str, line: int) -> Iterator[Placed]:
    """The values that follow one another in a text that starts on `line`."""
    counted = end = 0
    while found := _VALUE_START.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, counted)
        except RecursionError:
            raise too_deep(f"{name}, line {line}") from None
        except json.JSONDecodeError as error:
            line += text.count("\n", counted, error.pos)
            is_last = error.msg.startswith("Unterminated") or not _VALUE_START.search(text, error.pos)
            reason = error.msg.removesuffix(" at").removesuffix(" starting")
            hint = " The file may be cut off." if is_last else ""
            raise InputError(f"{name}, line {line} is not valid JSON: {reason}.{hint}") from None
        except ValueError:
            raise InputError(f"{name}, line {line} holds a number with too many digits. Put it in quotes.") from None
        yield f"{name}, line {line}", value


def _records(values: Iterable[Placed], name: str) -> Iterator[Placed]:
    for place, value in values:
        if isinstance(value, list):
            yield from numbered_records(value, name)
        else:
            check_shape(value, place)
            yield place, value


def _streamed(stream: IO[bytes], name: str, start: bytes) -> Iterator[Placed]:
    """The list of a file that is too large to be read whole."""
    stream.seek(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
    is_list, wrapped = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["), _WRAPPED_LIST.search(start)
    if not is_list and not wrapped:
        raise InputError(f"{name} is one object over the limit of {MAX_JSON_BYTES:,} bytes. Save it as JSON Lines.")
    found: list[Any] = ijson.sendable_list()
    parser = ijson.items_coro(found, f"{wrapped[1].decode()}.item" if wrapped and not is_list else "item")
    count = blocks_without_record = 0
    try:
        while block := stream.read(BLOCK_BYTES):
            parser.send(block)
            blocks_without_record = 0 if found else blocks_without_record + 1
            if blocks_without_record * BLOCK_BYTES > MAX_RECORD_CHARS:
                raise too_large(f"{name}, record {count + 1}")
            yield from numbered_records(found, name, count + 1)
            count += len(found)
            found.clear()
        parser.close()
    except ijson.JSONError as error:
        reason = str(error).splitlines()[0].rstrip(".")
        advice = f"A file of over {MAX_JSON_BYTES:,} bytes may hold NaN only as JSON Lines."
        raise InputError(f"{name} is not valid JSON after record {count + len(found)}: {reason}. {advice}") from None
