"""What this machine has learnt by reading a large file. It is kept for as long as the file is unchanged."""

import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from sigmavortex.hashing import fingerprint
from sigmavortex.locations import home
from sigmavortex.source_code import package_key
from sigmavortex.storage import Location

Value = TypeVar("Value")
# A smaller file is read sooner than a note of it is worth keeping.
SMALLEST_NOTED = 1 << 20
# The coarsest clock of a file system. A second edit within one tick of the first would leave the file's times alone.
_TICK_NS = 2 * 10**9


def state_of(file: Path) -> str:
    """Any write changes it. A program can set a file's modification time back, but not its time of change."""
    about = file.stat()
    return fingerprint(about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns)


def noted(file: Path | None, question: Any, read: Callable[[], Value]) -> Value:
    """What `read` gives, which must depend only on the file, on the JSON-like `question` and on this package."""
    if file is None or file.stat().st_size < SMALLEST_NOTED:
        return read()
    note = Location.of(home() / "read" / fingerprint(str(file.resolve()), question))
    state = fingerprint(state_of(file), package_key()).encode()
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        if (content := note.read_bytes()).startswith(state):
            return cast(Value, pickle.loads(content.removeprefix(state)))
    is_settled = abs(time.time_ns() - file.stat().st_ctime_ns) > _TICK_NS
    value = read()
    if is_settled:  # after an edit during the reading, the state is out of date and never matches
        note.write_bytes(state + pickle.dumps(value))
    return value
