"""Signs in a run's rows that its scores do not mean what they seem to: cut replies, overflow, failed measurements."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.errors import InputError
from sigmavortex.jobs.configs import Config
from sigmavortex.settings.outside import NOT_IN_FILE

# By configuration id, how many rows there are of each sort.
Counts = Mapping[str, Counter[str]]
_FEWEST_TO_STOP = 8
_WORDY_SHARE, _UNSEARCHED_SHARE = 0.25, 0.5
_MOST_NAMED = 3


def count_rows(queries: pa.Table) -> Counts:
    has_failed = pc.equal(queries["status"], "failed")
    sorts = {
        "failed": has_failed,
        "unmeasured": pc.and_not(pc.not_equal(queries["error"], NOT_IN_FILE), has_failed),
        "answered": pc.equal(queries["status"], "answered"),
        "cut": queries["truncated"],
        "overflowed": pc.or_kleene(
            pc.greater(pc.list_value_length(queries["overflow_ids"]), 0), queries["context_cut"]
        ),
        "unsearched": pc.and_kleene(pc.equal(queries["status"], "answered"), pc.equal(queries["searches"], 0)),
        "wordy": pc.greater(queries["accuracy"], queries["em"]),
    }
    grouped = pa.table({"id": queries["config_id"], **sorts}).group_by("id", use_threads=False)
    sums = grouped.aggregate([(sort, "sum") for sort in sorts]).to_pylist()
    return {row["id"]: Counter({sort: row[f"{sort}_sum"] or 0 for sort in sorts}) for row in sums}


class Health:
    def __init__(self, configs: list[Config]) -> None:
        self._configs = {config.id: config for config in configs}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, counts: Counts) -> None:
        """Raises once most of a configuration's replies are seen to be cut, before more of them are paid for."""
        for config_id, sorts in counts.items():
            self._counts[config_id].update(sorts)
            config, total = self._configs[config_id], self._counts[config_id]
            reader = config.settings.reader
            if (
                reader
                and not reader.allow_cut
                and total["answered"] >= _FEWEST_TO_STOP
                and 2 * total["cut"] > total["answered"]
            ):
                budget = "the method's own `max_new_tokens` or " if config.recipe.has_method else ""
                reasoning = (
                    f" and reader.reasoning_tokens ({reader.reasoning_tokens})" if reader.reasoning_tokens else ""
                )
                raise InputError(
                    f"{total['cut']} of the first {total['answered']} replies of {config.label!r} were cut off, so its "
                    f"scores would be too low. Raise {budget}reader.max_new_tokens ({reader.max_new_tokens})"
                    f"{reasoning}, "
                    "ask for less with prompt.system, or end replies with reader.stop. To score them as they are, set "
                    "reader.allow_cut=true."
                )

    def total(self, sort: str) -> int:
        return sum(counts[sort] for counts in self._counts.values())

    def notes(self) -> Iterator[str]:
        if shares := self._shares("overflowed"):
            yield f"Some chosen passages did not fit reader.max_input_tokens, and were not read whole: {shares}."
        if shares := self._shares("cut"):
            yield f"Some replies were cut off at their budget of new tokens, and are marked `truncated`: {shares}."
        if shares := self._shares("wordy", _WORDY_SHARE):
            yield (
                f"Many answers hold a gold answer but say more, which EM counts as wrong: {shares}. See `accuracy`, or "
                "ask for the answer alone with prompt.system or prompt.extract."
            )
        if shares := self._shares("unsearched", _UNSEARCHED_SHARE, methods_only=True):
            yield f"Many answers came without any search: {shares}. Read some dialogues with `sigmavortex explain`."
        if count := self.total("unmeasured"):
            yield f"{count:,} rows lack a measurement, and their `error` says why. The same command tries them again."

    def _shares(self, sort: str, over: float = 0, methods_only: bool = False) -> str:
        counted = (
            (config, self._counts[config.id])
            for config in self._configs.values()
            if config.recipe.has_method or not methods_only
        )
        shares = {config.label: counts[sort] / counts["answered"] for config, counts in counted if counts["answered"]}
        worst = sorted((label for label, share in shares.items() if share > over), key=lambda label: -shares[label])
        named = ", ".join(f"{shares[label]:.1%} of the answers of {label}" for label in worst[:_MOST_NAMED])
        return named + (f", and {len(worst) - _MOST_NAMED:,} more configurations" if len(worst) > _MOST_NAMED else "")
