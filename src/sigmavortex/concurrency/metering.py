"""What a piece of work costs while other work goes on in the same process."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Usage:
    threads: int
    # False for work that takes its share only so that others are not charged for it.
    is_read: bool = True
    seconds: float = 0.0


class Meter:
    """Shares out a clock's time among the pieces of work that are under way, by their numbers of threads."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._last_reading = clock, clock()
        self._active: list[Usage] = []
        self._lock = threading.Lock()

    @contextmanager
    def measuring(self, threads: int = 1) -> Iterator[Usage]:
        self.start(usage := Usage(threads))
        try:
            yield usage
        finally:
            self.stop(usage)

    def start(self, usage: Usage) -> None:
        with self._lock:
            self._share_out(usage.is_read)
            self._active.append(usage)

    def stop(self, usage: Usage) -> None:
        with self._lock:
            self._share_out()
            self._active.remove(usage)

    def _share_out(self, is_needed: bool = False) -> None:
        if not (is_needed or any(usage.is_read for usage in self._active)):
            return  # a process's clock is slow to read, the more so the more threads it has
        now, threads = self._clock(), sum(usage.threads for usage in self._active)
        for usage in self._active:
            usage.seconds += (now - self._last_reading) * usage.threads / threads
        self._last_reading = now


# Processor time does not grow when other processes share the cores. Engines run on threads of their own, so the time
# of the calling thread would miss their work.
PROCESSOR = Meter(time.process_time)
