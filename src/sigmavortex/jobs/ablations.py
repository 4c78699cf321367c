"""The steps of an ablation: a system without some of its parts, or with the changes that a job names."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sigmavortex.jobs.job import Ablation
from sigmavortex.jobs.unswept import plugin_defaults
from sigmavortex.results.stored.schemas import STAGES
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.methods import Method

_SHOWN = {stage: "σ" if stage == "sigma" else stage.upper() for stage in STAGES}
_OFF = {"enabled": False}


class AblationStep(NamedTuple):
    kind: str | None
    name: str | None
    settings: Settings


def ablation_steps(
    whole: Settings, ablations: Sequence[Ablation], changed: Callable[[str, dict[str, Any]], Settings]
) -> Iterator[AblationStep]:
    """Nothing for a system that has nothing to take out. `changed` gives the settings of a named variant."""
    stages = _stages(whole) if ablations else {}
    if "cumulative" in ablations and stages:
        yield AblationStep("cumulative", "baseline", _without(whole, [*stages]))
        for count, shown in enumerate(stages.values(), 1):
            yield AblationStep("cumulative", f"+{shown}", _without(whole, [*stages][count:]))
    left_out = {}
    if "leave_one_out" in ablations:
        left_out = {f"−{shown}": _without(whole, [stage]) for stage, shown in stages.items()}
        left_out |= {f"−{shown}": changed(f"−{shown}", {switch: False}) for shown, switch in _method_switches(whole)}
    variants = {name: changes for entry in ablations if isinstance(entry, dict) for name, changes in entry.items()}
    # Named variants share the table, and so the first row, of the parts that are left out.
    if others := left_out | {name: changed(name, changes) for name, changes in variants.items()}:
        for name, settings in {"full": whole, **others}.items():
            yield AblationStep("leave_one_out" if left_out else "named", name, settings)


def _stages(whole: Settings) -> dict[str, str]:
    """Those that are on, in order, each with what a label calls it."""
    stages = []
    for stage in STAGES:
        if getattr(whole, stage).enabled:
            stages.append(stage)
        stages += [plugin.name for plugin in whole.enabled_plugins("stage") if plugin.after == stage]
    return {stage: _SHOWN.get(stage, stage) for stage in stages}


def _without(whole: Settings, off: list[str]) -> Settings:
    """A stage that is off keeps its parameters, so every row has one `top_k`."""
    built_in = {name: getattr(whole, name).model_copy(update=_OFF) for name in off if name in STAGES}
    plugins = tuple(plugin.model_copy(update=_OFF) if plugin.name in off else plugin for plugin in whole.plugins)
    return whole.model_copy(update=built_in | {"plugins": plugins})


def _method_switches(whole: Settings) -> Iterator[tuple[str, str]]:
    """For each of a method's options that is true, and then the method: what a label calls it, and its parameter."""
    methods = {name: dict(group) for name, group in whole if isinstance(group, Method) and group.enabled}
    for plugin in whole.enabled_plugins("method"):
        methods[f"plugins.{plugin.name}"] = plugin_defaults(plugin) | plugin.parameters
    for path, options in methods.items():
        name = path.removeprefix("plugins.")
        switched_on = [option for option, value in options.items() if value is True and option != "enabled"]
        yield from ((f"{name}.{option}", f"{path}.{option}") for option in switched_on)
        yield name, f"{path}.enabled"
