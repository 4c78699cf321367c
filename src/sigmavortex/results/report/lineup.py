"""The systems that a report shows: their order, their names, and what each is tested against."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.results.report.options import ReportOptions
from sigmavortex.results.stored.configurations import Configurations, is_outside, typed
from sigmavortex.results.stored.run_folder import RunFolder


class Lineup:
    """Its frames are rows of `configs`, with four further columns.

    `shown` is the name that tables print, and `system_shown` that of its system. `base` names the file of parameters
    that the system started from, and `is_outside` says whether it was run elsewhere.
    """

    def __init__(self, run: RunFolder, options: ReportOptions) -> None:
        self.configurations, self._names = Configurations(run), options.names
        find, defaults = self.configurations.find, self.configurations.default_of
        self.ours = find(options.ours) if options.ours else None
        self.baseline = find(options.baseline) if options.baseline else self._usual_baseline(run)
        if self.ours and self.ours == self.baseline:
            raise InputError(f"{options.ours!r} cannot be both --ours and --baseline.")
        self.group_of = {find(name): heading for heading, names in options.groups.items() for name in names}

        rows = self.configurations.with_means
        self.all = self._described(rows, run.record.job)
        if options.baseline:
            partners = self._partners(rows, options.baseline)
            self.all["baseline_id"] = rows["baseline_id"].where(rows["ablation"].notna(), partners)

        named = [config_id for config_id in (options.baseline and self.baseline, self.ours) if config_id]
        # A configuration that is named takes the place of its system's default one.
        in_place = {rows["system"][config_id]: config_id for config_id in (*self.group_of, *named)}
        listed = list(map(find, options.systems)) or list((defaults | in_place).values())
        ids = dict.fromkeys([*listed, *self.group_of, *named])
        if not options.baseline and self.baseline:
            self.baseline = self._listed_baseline(list(ids))
        # A row per system, which is the mean where it has several seeds. `short` is its name in a paper.
        systems = self.all.loc[list(ids)].assign(baseline_id=self.baseline, short=list(map(self._short_name, ids)))
        is_renamed = systems["system_shown"] != systems["system"]
        self.systems = systems.assign(shown=systems["shown"].mask(is_renamed, systems["short"]))

    def _short_name(self, config_id: str) -> str:
        """A system at its default point goes by its name alone."""
        system, label, shown = self.all.loc[config_id, ["system", "label", "shown"]]
        if typed(label) in self._names or not self.configurations.is_default(config_id):
            return shown
        return shown.replace(label.removeprefix(system), "", 1)

    def _usual_baseline(self, run: RunFolder) -> str | None:
        """The job's, or else `naive`, or else the first system, but never the user's own."""
        defaults = self.configurations.default_of
        preferred = (defaults.get(name) for name in (run.record.job.get("baseline") or "", "naive", *defaults))
        return next((config_id for config_id in preferred if config_id and config_id != self.ours), None)

    def _listed_baseline(self, ids: list[str]) -> str | None:
        """Tests are against a row that is shown."""
        others = [config_id for config_id in ids if config_id != self.ours]
        systems = self.all["system"]
        of_its_system = [config_id for config_id in others if systems[config_id] == systems[self.baseline]]
        return self.baseline if self.baseline in others else next(iter([*of_its_system, *others]), None)

    def _partners(self, rows: pd.DataFrame, baseline: str) -> pd.Series:
        """For each row, the baseline. A system that has the row's own point of a sweep is taken at that point."""
        points = pd.Series([label[len(name) :] for name, label in rows[["system", "label"]].values], rows.index)
        is_offered = (rows["system"] == baseline) & (points != "")
        partners = points.map({point: config_id for config_id, point in points[is_offered].items()})
        partners = partners.where(partners.notna() & (partners != rows.index), self.baseline)
        return partners.where(partners != rows.index)

    def _described(self, rows: pd.DataFrame, job: Mapping[str, Any]) -> pd.DataFrame:
        bases = {entry["name"]: entry.get("base") for entry in job.get("systems", [])}
        configs = rows.reindex(columns=["system", "label", "prompted", "outside.path"]).to_dict("records")
        # The copy joins the many columns into few blocks, without which pandas warns as more are added.
        return rows.copy().assign(
            shown=list(map(self._shown, configs)),
            system_shown=[self._names.get(typed(system), system) for system in rows["system"]],
            base=[bases.get(system) or system for system in rows["system"]],
            is_outside=list(map(is_outside, configs)),
        )

    def _shown(self, config: Mapping[Any, Any]) -> str:
        system, label = config["system"], config["label"]
        if typed(label) in self._names:
            return self._names[typed(label)]
        if typed(system) in self._names:
            return self._names[typed(system)] + label.removeprefix(system)
        return f"{label} (prompted)" if config["prompted"] is True else label
