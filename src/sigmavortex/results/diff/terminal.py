"""A diff in the terminal."""

from collections import Counter
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmavortex.results.diff.questions import Diff
from sigmavortex.results.statistics import ALL_DATASETS, POOLED
from sigmavortex.terminal import plain

_MOST_CHARACTERS = 200


def print_diff(diff: Diff, console: Console, limit: int) -> None:
    """The totals, and then up to `limit` of the questions that each system wins."""
    for warning in diff.run.warnings:
        console.print(Text(warning, style="bold red"))
    console.print(Text(plain(introduction(diff))))
    headings, *rows = totals_as_text(diff)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(plain(heading)), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console.print(table)
    for winner in (0, 1):
        _print_wins(diff, winner, console, limit)


def introduction(diff: Diff) -> str:
    direction = "lower" if diff.metric.higher_is_better is False else "higher"
    kind = "" if diff.variant == "original" else f" {diff.variant}"
    return f"Of {len(diff.wins):,}{kind} questions, a system wins those where its `{diff.metric.name}` is {direction}."


def totals_as_text(diff: Diff) -> list[list[str]]:
    """The headings, and then a row for each data set."""
    first, second = (side.label for side in diff.sides)
    difference = f"{diff.metric.title or diff.metric.name},\n{first} − {second}"
    rows = [["Data set", f"{first}\nwins", f"{second}\nwins", "Ties", difference, "p"]]
    for total in diff.totals[diff.totals["n"] > 0].itertuples():
        value, low, high = (diff.metric.format(number, True) for number in (total.value, total.ci_low, total.ci_high))
        counts = [f"{count:,}" for count in (total.wins_a, total.wins_b, total.ties)]
        name = ALL_DATASETS if total.Index == POOLED else total.Index
        rows.append(
            [
                name,
                *counts,
                value if low == high == "–" else f"{value} [{low},\N{NO-BREAK SPACE}{high}]",
                f"{total.p_value:.2g}",
            ]
        )
    return rows


def _print_wins(diff: Diff, winner: int, console: Console, limit: int) -> None:
    places, loser = diff.won_by(winner), diff.sides[1 - winner]
    console.rule(Text(plain(f"{diff.sides[winner].label} wins {len(places):,}")))
    if not len(places):
        return
    if has_gold := diff.variant == "original" and any(loser.gold):
        console.print(Text(plain(f"In these questions, where {loser.label} lost its gold:"), "bold"))
        for loss, count in Counter(loss for place in places for loss in loser.losses[place]).most_common():
            console.print(Text(plain(f"{count:>7,}  {loss}")))
    width = max(len(side.label) for side in diff.sides)
    for place in places[:limit]:
        query = loser.rows[place]
        console.print(Text(f"\n{_cut(query['dataset'])} {_cut(query['query_id'])}", "dim"))
        console.print(Text(_cut(query["question"] or ""), "bold"))
        if query["gold_answers"] is not None and len(query["gold_answers"]):
            console.print(Text(f"  Gold: {_cut(' | '.join(query['gold_answers']))}"))
        for side in diff.sides:
            score = diff.metric.format(side.scores[place])
            console.print(Text(f"  {plain(side.label):<{width}} {score:>5}{_answer(side.rows[place])}"))
        if has_gold:
            console.print(Text(plain(f"  Where {loser.label} lost its gold: {'; '.join(loser.losses[place])}")))
    if len(places) > limit:
        console.print(Text(f"\nThe page lists all {len(places):,}.", "dim"))


def _answer(query: dict[str, Any]) -> str:
    if query["status"] in ("abstained", "failed"):
        return f"  [{query['status']}]"
    return "" if query["answer"] is None else f"  {_cut(query['answer'])}"


def _cut(text: str) -> str:
    line = " ".join(text.split())
    return plain(line if len(line) <= _MOST_CHARACTERS else f"{line[:_MOST_CHARACTERS]}…")
