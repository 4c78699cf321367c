"""Progress bars with the rate and the time left, and a line that says what the models are doing."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TextColumn, TimeRemainingColumn
from rich.text import Text

from sigmavortex.executors.executor import Executor
from sigmavortex.executors.queues import Activity
from sigmavortex.terminal import plain

_SECONDS_BETWEEN_POLLS, _POLLS_IN_A_RATE = 1.0, 10
# A log file gets a line this often, as it cannot show a bar that moves.
_SECONDS_BETWEEN_LOG_LINES = 60


class _Rate(ProgressColumn):
    def render(self, task: Task) -> Text:
        seconds, done = task.finished_time or task.elapsed, task.completed - task.fields["resumed"]
        return Text(f"{done / seconds:,.1f}/s" if seconds and done else "", style="progress.data.speed")


class Bars(Progress):
    status = ""

    def __init__(self, console: Console) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), _Rate()
        remaining = TimeRemainingColumn(elapsed_when_finished=True)
        # Blocks that are read can finish minutes apart.
        super().__init__(*columns, remaining, console=console, speed_estimate_period=3600, refresh_per_second=2)

    def add(self, title: str, total: int | None, done: int = 0) -> Callable[..., None]:
        """Gives the function that advances the new bar, and that can set its total."""
        task = self.add_task(plain(title), total=total, completed=done, resumed=done)
        self.advance(task, 0)
        return lambda steps, total=None: self.update(task, advance=steps, total=total)

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        if self.status:
            yield Text(self.status, style="dim")


@contextmanager
def bars(console: Console, executor: Executor | None = None) -> Iterator[Bars]:
    """With an executor, the models' rates are shown too, and what holds them up."""
    ended = threading.Event()
    with Bars(console) as shown:
        if executor and not console.quiet:
            threading.Thread(target=_follow, args=[executor, shown, ended], daemon=True).start()
        try:
            yield shown
        finally:
            ended.set()
            shown.status = ""


@contextmanager
def bar(
    console: Console, title: str, total: int, done: int = 0, executor: Executor | None = None
) -> Iterator[Callable[[int], None]]:
    """One bar. Gives the function that advances it."""
    with bars(console, executor) as shown:
        yield shown.add(title, total, done)


def _follow(executor: Executor, shown: Bars, ended: threading.Event) -> None:
    history: deque[tuple[float, list[Activity]]] = deque(maxlen=_POLLS_IN_A_RATE)
    logged_at = time.monotonic()
    logged_troubles: list[str] = []
    while not ended.wait(_SECONDS_BETWEEN_POLLS):
        with suppress(Exception):  # the queues may be starting again, and the run itself reports what is fatal
            history.append((time.monotonic(), executor.activity().result(_SECONDS_BETWEEN_POLLS)))
        if not history or ended.is_set():
            continue
        shown.status = _in_words(*history[0], *history[-1])
        troubles = [model.trouble.split()[0] for model in history[-1][1] if model.trouble]  # `paused` or `slowed`
        is_due = troubles != logged_troubles or time.monotonic() > logged_at + _SECONDS_BETWEEN_LOG_LINES
        if is_due and not shown.console.is_terminal:
            counts = (f"{task.description}: {task.completed:,.0f}" for task in shown.tasks if not task.finished)
            shown.console.print(". ".join([*counts, shown.status]), markup=False, highlight=False, soft_wrap=True)
            logged_at, logged_troubles = time.monotonic(), troubles


def _in_words(then: float, before: list[Activity], now: float, after: list[Activity]) -> str:
    phrases = []
    for number, model in enumerate(after):
        computed = model.computed - (before[number].computed if number < len(before) else 0)
        if model.trouble or model.in_flight or computed > 0:
            rate = f"{model.role} {computed / max(now - then, _SECONDS_BETWEEN_POLLS):,.1f} calls/s"
            phrases.append(f"{rate}, {model.trouble or f'{model.in_flight:,} in flight'}")
    return plain("; ".join(phrases))
