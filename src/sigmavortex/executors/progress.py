"""Progress bars with the time left."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from sigmavortex.terminal import plain

_SECONDS_BETWEEN_POLLS = 1.0


@contextmanager
def bar(
    console: Console, title: str, total: int, done: int = 0, poll: Callable[[], int] | None = None
) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances it. With `poll` it follows that count instead."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    # Blocks that are read can finish minutes apart.
    with Progress(*columns, remaining, console=console, speed_estimate_period=3600, refresh_per_second=2) as progress:
        task, ended = progress.add_task(plain(title), total=total, completed=done), threading.Event()
        progress.advance(task, 0)

        def follow(count: Callable[[], int]) -> None:
            while not ended.wait(_SECONDS_BETWEEN_POLLS):
                progress.update(task, completed=min(done + count(), total))

        follower = threading.Thread(target=follow, args=[poll], daemon=True)
        if poll and console.is_terminal:
            follower.start()
        try:
            yield lambda steps: progress.advance(task, steps)
        finally:
            ended.set()
            if follower.is_alive():
                follower.join(2 * _SECONDS_BETWEEN_POLLS)
        progress.update(task, completed=total)
