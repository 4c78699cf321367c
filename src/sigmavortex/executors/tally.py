"""Model calls by model: those that the work asked for, and those that were not saved by sharing or the cache."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    asked: Counter[str] = field(default_factory=Counter)
    computed: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.asked.update(other.asked)
        self.computed.update(other.computed)

    def by_model(self) -> dict[str, dict[str, int]]:
        return {
            label: {"asked": asked, "computed": self.computed[label]} for label, asked in sorted(self.asked.items())
        }
