"""The engine that runs a model, and its trial against the stock library. Engines are imported when they are needed."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from tokenizers import Encoding, Tokenizer

from sigmavortex.errors import InputError
from sigmavortex.hashing import fingerprint
from sigmavortex.locations import home
from sigmavortex.machine import processor_features
from sigmavortex.models.gpus import usable_gpus
from sigmavortex.models.sources import files
from sigmavortex.settings.models import ModelSpec, ParserSpec, ReaderSpec
from sigmavortex.source_code import source_key
from sigmavortex.storage import Location
from sigmavortex.terminal import plain

if TYPE_CHECKING:
    from sigmavortex.models.generation import Continuation, PromptFormat

Spec = TypeVar("Spec", bound=ModelSpec)
# These overflow in fp16.
_NEEDS_BF16 = ("t5", "mt5", "umt5", "gemma", "qwen")
_TRIAL = "sigmavortex.models.trial"
# A trial runs the stock model in fp32 on the CPU. On a GPU, anything larger than this runs in the stock library anyway.
_MOST_BYTES_TRIED = 4 << 30
_LIBRARIES = ("torch", "transformers", "sentence-transformers", "onnxruntime", "ctranslate2")


class EngineFault(InputError):
    """The model cannot be trusted to run in this way on this machine. A safer way may work."""

    def __init__(self, spec: ModelSpec, reason: str) -> None:
        super().__init__(spec, reason)
        self.spec, self.reason = spec, reason

    def __str__(self) -> str:
        changes = " and ".join(f"{self.spec.called}.{name}={value}" for name, value in safer(self.spec).items())
        return f"The {self.spec.label} failed {manner(self.spec)}: {self.reason}. Try {changes or 'another model'}."


class Network(Protocol):
    """An encoder or a cross-encoder. It may be called from several threads."""

    tokenizer: Tokenizer

    def __call__(self, encodings: Sequence[Encoding], prefix_tokens: int = 0) -> np.ndarray:
        """[inputs, outputs]. Some encoders leave the first `prefix_tokens` out of their pooling."""


class Generator(Protocol):
    """A model that writes text. It may be called from several threads."""

    prompt_format: "PromptFormat"

    def __call__(self, continuations: Sequence["Continuation"]) -> None:
        """Adds tokens to each until it is done."""


def settled(spec: ModelSpec, on_gpu: bool, on_cpu: str = "int8") -> dict[str, Any]:
    """The name, revision and precision of a model of the transformers library."""
    pinned = files.pinned(spec)
    if spec.precision != "auto":
        return pinned
    if not on_gpu:
        return pinned | {"precision": "fp32" if spec.engine == "stock" else on_cpu}
    return pinned | {"precision": "bf16" if isinstance(spec, ReaderSpec) or overflows_fp16(spec) else "fp16"}


def overflows_fp16(spec: ModelSpec) -> bool:
    return str(files.read_json(spec).get("model_type")).startswith(_NEEDS_BF16)


def scores_by_prompt(spec: ModelSpec) -> bool:
    """Whether it is a language model that is asked for each score, as Qwen3-Reranker is."""
    return spec.kind == "reranker" and files.architecture(spec).endswith("ForCausalLM")


def manner(spec: ModelSpec) -> str:
    """How it runs, for messages."""
    engine = "our own engine" if _is_own(spec) else "the stock library"
    return f"in {spec.precision} on {'a GPU' if spec.gpus else 'the CPU'} with {engine}"


def safer(spec: ModelSpec) -> dict[str, Any]:
    """The settings to change when this way of running it has failed. The stock library on the CPU is the last."""
    if spec.precision == "int8":
        return {"precision": "fp32"}
    if _is_own(spec):
        return {"engine": "stock"}
    if spec.gpus and spec.precision == "fp16":
        return {"precision": "fp32"}
    return {"gpus": 0, "precision": "fp32"} if spec.gpus else {}


def in_stock_library(spec: Spec) -> Spec:
    """The same model in fp32 on the CPU, which needs no conversion and no trial."""
    return spec.model_copy(update={"engine": "stock", "precision": "fp32", "gpus": None, "device": None})


def _is_own(spec: ModelSpec) -> bool:
    return spec.precision == "int8" or (spec.engine == "fast" and _family(spec) == "network")


def _family(spec: ModelSpec) -> str:
    return "generator" if isinstance(spec, ReaderSpec) else "prompted" if scores_by_prompt(spec) else "network"


def engine_modules(spec: ModelSpec) -> list[str]:
    """The module that runs the model and, for int8, the one that converts it."""
    if isinstance(spec, ParserSpec):
        return []
    family = _family(spec)
    names = [f"int8.{family}", f"int8.convert_{family}"] if spec.precision == "int8" else [f"torch.{family}"]
    return [f"sigmavortex.models.{name}" for name in names]


def prepare(spec: ModelSpec) -> None:
    """Fetches the model, converts it if it is to run in int8, and has it pass its trial. Raises `EngineFault`.

    That happens in a process of its own, so that an engine which crashes, or spoils a GPU's context, ends no run.
    """
    files.fetch(spec)
    if not _awaits_trial(spec):
        return
    work = "Converting and checking" if spec.precision == "int8" else "Checking"
    print(plain(f"{work} the {spec.label} in {spec.precision}, once for this machine..."), file=sys.stderr, flush=True)
    command = [sys.executable, "-P", "-m", _TRIAL]
    done = subprocess.run(command, input=pickle.dumps(spec), capture_output=True, check=False)
    if done.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise EngineFault(spec, f"its process ended with status {done.returncode} ({last_line[:200]})")
    if done.stdout:
        raise pickle.loads(done.stdout)


def load_engine(spec: ModelSpec, threads: int) -> Any:
    """A `Generator` for a reader, and otherwise a `Network`. None is given out before its trial on this machine."""
    if spec.precision == "int8":  # the process that runs it is spared the import of torch
        prepare(spec)
    if _awaits_trial(spec):
        return import_module(_TRIAL).tried(spec, threads)
    return load_untried(spec, threads)


def load_untried(spec: ModelSpec, threads: int) -> Any:
    return import_module(engine_modules(spec)[0]).load(spec, threads)


def _awaits_trial(spec: ModelSpec) -> bool:
    is_small_on_gpu = spec.gpus and _family(spec) != "prompted" and files.weight_bytes(spec, "fp32") < _MOST_BYTES_TRIED
    is_tried = is_small_on_gpu or (_is_own(spec) and not spec.gpus) or spec.precision == "int8"
    return bool(is_tried) and not trial_record(spec).exists()


def trial_record(spec: ModelSpec) -> Location:
    """The file that says that it has passed with this code and hardware. A failed trial is held again in each run."""
    model = spec.kind, spec.model_dump(include={"name", "revision", "precision", "engine", "pooling"})
    hardware = sorted({gpu.name for gpu in usable_gpus()}) if spec.gpus else [], processor_features()
    code = source_key(_TRIAL, *engine_modules(spec)), list(map(metadata.version, _LIBRARIES))
    return Location.of(home() / "models" / "trials" / fingerprint(model, hardware, code))
