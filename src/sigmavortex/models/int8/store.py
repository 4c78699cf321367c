"""A model's int8 form, which each machine makes once."""

from importlib import import_module
from pathlib import Path

from sigmavortex.hashing import fingerprint
from sigmavortex.machine import int8_sums_can_overflow
from sigmavortex.models.sources.local_store import made_once
from sigmavortex.settings.models import ModelSpec, ReaderSpec
from sigmavortex.source_code import source_key


def converted(spec: ModelSpec) -> Path:
    """The model's trial is the first to ask for it, so the process that runs the model never imports torch."""
    converter = f"sigmavortex.models.int8.convert_{'generator' if isinstance(spec, ReaderSpec) else 'network'}"
    pooling = getattr(spec, "pooling", None)
    key = fingerprint(spec.name, spec.revision, pooling, int8_sums_can_overflow(), source_key(converter))
    return made_once(f"{spec.kind}-{key[:16]}", lambda target: import_module(converter).convert(spec, target))
