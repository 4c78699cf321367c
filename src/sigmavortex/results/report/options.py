"""What a user chooses when a report is made."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sigmavortex.errors import InputError, unknown
from sigmavortex.results.statistics import POOLED
from sigmavortex.results.stored.configurations import Configurations, typed
from sigmavortex.results.stored.run_folder import RunFolder


@dataclass(frozen=True)
class ReportOptions:
    """A system goes by its name, or by the label of one of its configurations."""

    ours: str | None = None
    baseline: str | None = None
    # Each of these three is in the order wanted. Empty: all systems, all data sets, and the usual metrics.
    systems: Sequence[str] = ()
    datasets: Sequence[str] = ()
    metrics: Sequence[str] = ()
    # What to print for a system, a data set or a metric.
    names: Mapping[str, str] = field(default_factory=dict)
    # By heading, the systems under it in the main table.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # None: published figures are shown where they apply.
    published: bool | None = None

    def for_runs(self, runs: Sequence[RunFolder]) -> list["ReportOptions"]:
        """For each run, the choices that concern it. A name that none of them has is an error."""
        known = [_Names(run) for run in runs]
        options = replace(
            self,
            systems=_labels(self.systems),
            datasets=name_list(self.datasets),
            metrics=name_list(self.metrics),
            ours=self.ours and typed(self.ours),
            baseline=self.baseline and typed(self.baseline),
            names={typed(name): text for name, text in self.names.items()},
            groups={heading: _labels(members) for heading, members in self.groups.items()},
        )
        grouped = [name for members in options.groups.values() for name in members]
        systems = [*filter(None, (options.ours, options.baseline)), *options.systems, *grouped]
        _check("system", systems, (names.systems for names in known))
        _check("data set", options.datasets, (names.datasets for names in known))
        _check("metric", options.metrics, (names.metrics for names in known))
        _check("system, data set or metric", options.names, (names.renamable for names in known))
        if twice := _repeated(grouped):
            raise InputError(f"{twice!r} is put in a group twice.")
        if twice := _repeated(options.names.values()):
            raise InputError(f"Two things are given the name {twice!r}, so they could not be told apart.")
        return [options._within(names) for names in known]

    def _within(self, known: "_Names") -> "ReportOptions":
        def kept(names: Iterable[str], present: Collection[str]) -> list[str]:
            return [name for name in dict.fromkeys(names) if name in present]

        return replace(
            self,
            ours=self.ours if self.ours in known.systems else None,
            baseline=self.baseline if self.baseline in known.systems else None,
            systems=kept(self.systems, known.systems),
            metrics=kept(self.metrics, known.metrics),
            groups={heading: kept(members, known.systems) for heading, members in self.groups.items()},
        )


def parse_names(pairs: Iterable[str], runs: Sequence[RunFolder]) -> dict[str, str]:
    """From `NAME=TEXT`. Either side may hold `=`, so the longest name that a run has is taken."""
    known, names = {name for run in runs for name in _Names(run).renamable}, {}
    for pair in pairs:
        first = _split(pair, "--name takes NAME=TEXT, such as 'naive=Standard RAG'")[0]
        name = max((name for name in known if typed(pair).startswith(f"{name}=")), key=len, default=first)
        names[name] = pair.split("=", name.count("=") + 1)[-1].strip() or name
    return names


def parse_groups(pairs: Iterable[str], runs: Sequence[RunFolder]) -> dict[str, list[str]]:
    """From `HEADING=SYSTEM,SYSTEM`. A heading may be given again, which a label with a comma needs."""
    known = {name for run in runs for name in _Names(run).systems}
    groups: dict[str, list[str]] = {}
    for pair in pairs:
        heading, members = _split(pair, "--group takes HEADING=SYSTEM,SYSTEM, such as Baselines=naive,bm25")
        listed = [members] if typed(members) in known else members.split(",")
        groups.setdefault(heading, []).extend(name.strip() for name in listed)
    return groups


class _Names:
    """What one run calls its systems, data sets and metrics."""

    def __init__(self, run: RunFolder) -> None:
        configs = Configurations(run).with_means
        self.systems = set(map(typed, (*configs["system"], *configs["label"])))
        self.datasets, self.metrics = set(run.record.datasets), set(run.metrics)
        self.renamable = {*self.systems, *self.datasets, *self.metrics, POOLED}


def name_list(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _labels(names: Any) -> list[str]:
    return list(map(typed, name_list(names)))


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _check(kind: str, names: Iterable[str], known_by_run: Iterable[set[str]]) -> None:
    known = set().union(*known_by_run)
    if lacking := [name for name in names if name not in known]:
        raise unknown(kind, lacking[0], sorted(known, key=len)[:100])


def _split(pair: str, usage: str) -> tuple[str, str]:
    key, _, value = pair.partition("=")
    if not (key.strip() and value.strip()):
        raise InputError(f"{usage}, and not {pair!r}.")
    return key.strip(), value.strip()
