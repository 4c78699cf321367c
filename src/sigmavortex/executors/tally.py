"""Model calls by model key: those that the work asked for, and those that neither sharing nor the cache saved."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    asked: Counter[str] = field(default_factory=Counter)
    computed: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.asked.update(other.asked)
        self.computed.update(other.computed)
