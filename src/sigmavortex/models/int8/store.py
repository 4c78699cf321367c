"""A model's int8 form, which each machine makes once."""

import subprocess
import sys
from pathlib import Path

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.models import files
from sigmavortex.models.local_store import made_once
from sigmavortex.settings.models import ModelSpec, ReaderSpec
from sigmavortex.source_code import source_key
from sigmavortex.terminal import plain


def converted(spec: ModelSpec) -> Path:
    """The conversion is a process of its own, so that the one which runs the model never holds torch."""
    converter = f"sigmavortex.models.int8.convert_{'generator' if isinstance(spec, ReaderSpec) else 'network'}"
    options = [spec.kind, getattr(spec, "pooling", None) or ""]

    def convert(target: Path) -> None:
        source = files.fetch(spec)
        print(f"Converting the {plain(spec.label)} to int8, once for this machine...", file=sys.stderr, flush=True)
        command = [sys.executable, "-P", "-m", converter, str(source), str(target), *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
            raise InputError(f"Cannot convert {spec.name!r} to int8 ({reason}). Set {spec.called}.precision to fp32.")

    return made_once(
        f"{spec.kind}-{fingerprint(spec.name, spec.revision, options, source_key(converter))[:16]}", convert
    )
