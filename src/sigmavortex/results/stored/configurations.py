"""Which configuration stands for a system, and which configurations differ only in a seed."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.results.stored.released_defaults import released_default
from sigmavortex.results.stored.run_folder import RunFolder

_SEED_IN_LABEL = re.compile(r" \S+\.seed=\S+")


class Configurations:
    """Its frames are rows of `configs`, indexed by `config_id`.

    Configurations that differ only in a seed have a further row, for their mean. Its id is in no stored table.
    """

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        configs = run.configs
        self.stored = configs.assign(swept=[() if names is None else tuple(names) for names in configs["swept"]])
        seeded = self.stored[self.stored["swept"].map(lambda names: any(map(is_seed, names))).astype(bool)]
        # By the id of a mean, the ids of the configurations that it is the mean of.
        self._seeds: dict[str, list[str]] = {}
        labels = {}
        for label, group in seeded.groupby(seeded["label"].str.replace(_SEED_IN_LABEL, "", regex=True), sort=False):
            if len(group) > 1:
                mean_id = f"mean of {group.index[0]}"
                self._seeds[mean_id], labels[mean_id] = group.index.tolist(), label
        self._mean_of = {config_id: mean_id for mean_id, ids in self._seeds.items() for config_id in ids}
        means = self.stored.loc[[ids[0] for ids in self._seeds.values()]].set_axis(list(self._seeds))
        means = means.assign(
            label=list(labels.values()),
            swept=[tuple(name for name in names if not is_seed(name)) for names in means["swept"]],
        )
        self.with_means = pd.concat([self.stored, means]) if len(means) else self.stored.copy()
        self.with_means["baseline_id"] = self.with_means["baseline_id"].map(self.mean_id)
        # The rows that results are given for: each mean stands in the place of its seeds.
        self.averaged = self.with_means.loc[self.stored.index.map(self.mean_id).unique()]

    def seeds_of(self, config_id: str) -> list[str]:
        """The stored configurations behind a row."""
        return self._seeds.get(config_id, [config_id])

    def mean_id(self, config_id: str) -> str:
        """The row for the mean over this configuration's seeds, which is its own where it has only one."""
        return self._mean_of.get(config_id, config_id)

    def find(self, name: str) -> str:
        """The row of a system at its default point, or the row with this label. An unknown name is an error."""
        return self.default_of[name] if name in self.default_of else self.select(name).index[0]

    def select(self, name: str) -> pd.DataFrame:
        """The row with this label, or else this system's rows, with their seeds averaged."""
        labelled = self.with_means[self.with_means["label"].map(typed) == typed(name)]
        return labelled if len(labelled) else self.averaged.loc[self._run.select(name).index.map(self.mean_id).unique()]

    @cached_property
    def default_of(self) -> dict[str, str]:
        """By system: its row with all its stages, at the point nearest to its defaults, over all its seeds."""
        configs = self.stored
        next_step = configs["ablation_step"].shift(-1).fillna("baseline")
        is_last_step = (configs["ablation"] == "cumulative") & (next_step == "baseline")
        # The first of these decides, and the later ones break ties. Less is better.
        demerits = pd.DataFrame(
            {
                "lacks_stages": ~(configs["ablation"].isna() | (configs["ablation_step"] == "full") | is_last_step),
                "distance": self._distances,
                "has_one_seed": ~configs.index.isin(self._mean_of),
                "is_varied": configs["ablation"].notna() | (configs["swept"].map(len) > 0),
            }
        )
        best_first = configs["system"][demerits.sort_values(list(demerits), kind="stable").index]
        best = {system: self.mean_id(config_id) for config_id, system in best_first.drop_duplicates().items()}
        return {system: best[system] for system in configs["system"].unique()}

    def is_default(self, config_id: str) -> bool:
        """Whether the row is its system as that would run without any sweep or ablation, apart from the seeds."""
        first_seed = self.seeds_of(config_id)[0]
        return config_id in self.default_of.values() and self._distances[first_seed] == 0

    @cached_property
    def _distances(self) -> pd.Series:
        """From each configuration to its system's defaults: a term from 0 to 1 for each swept parameter."""
        distances = dict.fromkeys(self.stored.index, 0.0)
        names = [name for name in {name for names in self.stored["swept"] for name in names} if not is_seed(name)]
        columns = self.stored.reindex(columns=["system", "swept", "swept_defaults", *names])
        for config_id, config in columns.to_dict("index").items():
            for place, name in enumerate(config["swept"]):
                if name in names:
                    distances[config_id] += _distance(config[name], self._default(config, place))
        return pd.Series(distances)

    def _default(self, config: Mapping[Any, Any], place: int) -> str | None:
        if config["swept_defaults"] is not None:
            return config["swept_defaults"][place]
        return setting_text(released_default(self._run.record.job, config["system"], config["swept"][place]))


def is_seed(parameter: str) -> bool:
    return parameter.endswith(".seed")


def typed(label: str) -> str:
    """One spelling for a label, however a user gives it. Its minus sign is not on most keyboards."""
    return label.replace("−", "-")


def is_outside(config: Mapping[Any, Any]) -> bool:
    """Whether its answers or rankings were made elsewhere. Its parameters then need not say what was run."""
    return isinstance(config.get("outside.path"), str)


def setting_text(value: Any) -> str:
    """A parameter's value, as a job file would give it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return "null"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def _distance(value: Any, default: str | None) -> float:
    if setting_text(value) == default:
        return 0
    try:
        gap = abs(float(setting_text(value)) - float(default or ""))
    except ValueError:
        return 1
    return gap / (1 + gap)
