"""Folders on a disk, on S3 or wherever else fsspec reaches, with writes that are whole or absent."""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.locations import home

# The end of the name of a file that is being written, or was when its writer died.
PARTIAL = ".partial"


@cache
def _file_system(protocol: str) -> fsspec.AbstractFileSystem:
    if protocol == "s3":  # Arrow's own client needs no further package, and reads the usual AWS_* settings
        from fsspec.implementations.arrow import ArrowFSWrapper
        from pyarrow.fs import S3FileSystem

        client = S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
        return ArrowFSWrapper(client, skip_instance_cache=True)
    try:
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot use {protocol}:// for storage: {error}") from error


def copies_folder() -> "Location":
    """Where this machine keeps its copies of remote index files."""
    return Location.of(home() / "copies")


@dataclass(frozen=True)
class Location:
    """A file or folder, named by an absolute path or a URL."""

    url: str

    @classmethod
    def of(cls, place: "str | Path | Location") -> "Location":
        text = str(place)
        return cls(text.rstrip("/") if "://" in text else str(Path(text).expanduser().absolute()))

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url}/{name}")

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.url.rpartition("/")[0])

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        return _file_system("file" if self.is_local else self.url.partition("://")[0])

    def exists(self) -> bool:
        return self.fs.exists(self.url)

    def children(self) -> list["Location"]:
        """What the folder holds, by name, less files that are still being written."""
        try:  # not `isdir`, to which a store that cannot be reached looks empty
            paths = self.fs.ls(self.url, detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        itself = self.url.rpartition("://")[2]
        names = sorted(path.rpartition("/")[2] for path in paths if path != itself)
        return [self / name for name in names if not name.startswith(".")]

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.rm(self.url, recursive=True)

    def read_bytes(self) -> bytes:
        return self.fs.cat_file(self.url)

    def write_bytes(self, data: bytes | memoryview, durable: bool = False) -> None:
        with self.writing(durable) as file:
            file.write(data)

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[BinaryIO]:
        """A file that appears once it is whole. `durable` is for one that could not be made again after a power cut."""
        if not self.is_local:
            yield (buffer := io.BytesIO())
            self.fs.pipe_file(self.url, buffer.getvalue())  # object stores publish an object only when it is whole
            return
        target = Path(self.url)
        target.parent.mkdir(parents=True, exist_ok=True)
        # Parquet readers skip names that start with a dot.
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:  # a full disk's error names no file
            raise OSError(error.errno, error.strerror, self.url) from None
        finally:
            partial.unlink(missing_ok=True)

    def on_this_machine(self) -> Path:
        """The file itself or, for a remote one that never changes, a copy made once."""
        if self.is_local:
            return Path(self.url)
        about = self.fs.info(self.url)
        copy = copies_folder() / fingerprint(self.url, str(about))
        if not copy.exists() or copy.fs.size(copy.url) != about["size"]:
            copy.write_bytes(self.read_bytes())
        return Path(copy.url)

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json.dumps(value, indent=1, ensure_ascii=False).encode(), durable=True)

    def read_table(self, columns: list[str] | None = None) -> pa.Table:
        with self.fs.open(self.url, "rb") as file:
            return pq.ParquetFile(file, page_checksum_verification=True).read(columns, use_threads=False)

    def write_table(self, table: pa.Table, compression: str = "zstd") -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression=compression, write_page_checksum=True)
        self.write_bytes(memoryview(sink.getvalue()))
