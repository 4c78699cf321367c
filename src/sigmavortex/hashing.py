"""Hashes that are the same in every process and release."""

import json
from pathlib import Path
from typing import Any

import xxhash


def fingerprint(*parts: Any) -> str:
    """32 hex digits for any JSON-like content."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())


def text_key(text: str) -> int:
    """A non-negative 63-bit key for a word or phrase."""
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def content_hash(*files: Path) -> str:
    """32 hex digits for the bytes of the files, one after another. They are streamed."""
    digest = xxhash.xxh3_128()
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()
