"""The log that `--verbose` turns on. A program that uses the library configures the logger `sigmavortex` itself."""

import logging
import sys

from sigmavortex.terminal import plain

_log = logging.getLogger("sigmavortex")


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces `sys.stderr` while it is shown, and a message may quote a server.
        print(plain(self.format(record)), file=sys.stderr, flush=True)


def start_logging() -> None:
    if not _log.handlers:
        handler = _Terminal()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        _log.addHandler(handler)
    _log.setLevel(logging.INFO)
    _log.propagate = False


def is_verbose() -> bool:
    return _log.isEnabledFor(logging.INFO)
