"""From a model's name to its revision and its files."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar, cast

import xxhash
from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from sigmavortex.errors import InputError
from sigmavortex.models import spacy_source
from sigmavortex.models.int8 import engines as int8_models
from sigmavortex.settings.models import EncoderSpec, ModelSpec, ReaderSpec

Spec = TypeVar("Spec", bound=ModelSpec)

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# Families that were trained with prefixes but do not declare them in their files.
_PREFIXES = {
    r"(^|[/-])e5-(small|base|large)(?!.*instruct)": ("query: ", "passage: "),
    r"bge-(small|base|large)-en": ("Represent this sentence for searching relevant passages: ", ""),
}
# The readers whose int8 form is smoothed; plain int8 can cost others several points of EM.
SMOOTHED_READERS = ("t5", "mt5")


def resolve(spec: Spec, on_gpu: bool) -> Spec:
    """The spec with its revision, precision and prefixes settled. Fails before any weights are fetched."""
    if spec.served:
        return spec.model_copy(update=_server_settings(spec))
    if spec.kind == "parser":
        return spec.model_copy(update={"revision": spacy_source.revision(spec.name), "precision": "fp32"})
    if spec.kind == "encoder" and "/" not in spec.name and not Path(spec.name).is_dir():
        spec = spec.model_copy(update={"name": f"sentence-transformers/{spec.name}"})
    config_path = _small_file(spec, "config.json")
    if config_path is None:
        raise InputError(f"The {spec.kind} {spec.name!r} has no config.json, so it is not a transformers model.")
    config = json.loads(config_path.read_bytes())
    _check_architecture(spec, config)
    folder = config_path.parent
    settled: dict[str, Any] = {
        "name": str(folder.absolute()) if Path(spec.name).is_dir() else spec.name,
        "revision": _content_hash(folder) if Path(spec.name).is_dir() else folder.name,
        "precision": _precision(spec, config, on_gpu),
    }
    if isinstance(spec, EncoderSpec):
        settled |= _prefixes(spec)
    if isinstance(spec, ReaderSpec):
        settled["max_input_tokens"] = _input_limit(spec, config)
    return spec.model_copy(update=settled)


def fetch(spec: ModelSpec) -> Path:
    """The folder of a resolved model, downloaded with a progress bar if this machine lacks it."""
    if spec.kind == "parser":
        return spacy_source.fetch(spec.name)
    if Path(spec.name).is_dir():
        return Path(spec.name)
    try:
        if not any(_has_weights(spec, name) for name in _WEIGHT_FILES):
            safe = any(name.endswith(".safetensors") for name in list_repo_files(spec.name, revision=spec.revision))
            weights = "*.safetensors" if safe else "*pytorch_model*.bin"
            # The weights come last, so that their presence means a whole download.
            for patterns in (_SMALL_FILES, [weights]):
                snapshot_download(spec.name, revision=spec.revision, allow_patterns=patterns)
        return Path(hf_hub_download(spec.name, "config.json", revision=spec.revision)).parent
    except OSError as error:
        raise _unavailable(spec, error) from error


def prepare(spec: ModelSpec) -> None:
    """Downloads and converts a resolved model now, where the user sees the progress. A server needs neither."""
    if not spec.served:
        folder = fetch(spec)
        if spec.precision == "int8":
            int8_models.converted(spec, folder)


def dimension(spec: EncoderSpec) -> int:
    """The length of the encoder's vectors, for estimates. A server's is taken to be 1,024."""
    path = None if spec.served else _small_file(spec, "config.json")
    config = json.loads(path.read_bytes()) if path else {}
    return int(config.get("hidden_size") or config.get("dim") or config.get("d_model") or 1024)


def entailment_label(config: dict[str, Any]) -> int | None:
    labels = config.get("id2label", {})
    return next((int(index) for index, label in labels.items() if label.lower().startswith("entail")), None)


def _cached(spec: ModelSpec, filename: str) -> object:
    return try_to_load_from_cache(spec.name, filename, revision=spec.revision)


def _has_weights(spec: ModelSpec, filename: str) -> bool:
    """Whether this machine holds the file, or every shard that its index names."""
    index = _cached(spec, f"{filename}.index.json")
    shards = set(json.loads(Path(index).read_bytes())["weight_map"].values()) if isinstance(index, str) else {filename}
    return all(isinstance(_cached(spec, shard), str) for shard in shards)


def _small_file(spec: ModelSpec, filename: str) -> Path | None:
    if Path(spec.name).is_dir():
        path = Path(spec.name) / filename
        return path if path.is_file() else None
    try:
        if (known := _cached(spec, filename)) is not None:
            return Path(known) if isinstance(known, str) else None
        return Path(hf_hub_download(spec.name, filename, revision=spec.revision))
    except LocalEntryNotFoundError as error:
        raise _unavailable(spec, error) from error
    except EntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise _unavailable(spec, error) from error


def _unavailable(spec: ModelSpec, error: Exception) -> InputError:
    reason = str(error.__cause__ or error).strip().partition("\n")[0]
    return InputError(
        f"Cannot get the {spec.kind} {spec.name!r}: it is not a folder, and the Hugging Face hub did not give it "
        f"({reason}). Check the name, the revision and the connection."
    )


def _check_architecture(spec: ModelSpec, config: dict[str, Any]) -> None:
    architecture = (config.get("architectures") or [""])[0]
    if spec.kind == "nli" and entailment_label(config) is None:
        raise InputError(f"{spec.name!r} is not an NLI model: none of its labels is entailment.")
    if spec.kind == "reranker" and not architecture.endswith("ForSequenceClassification"):
        raise InputError(f"{spec.name!r} is not a cross-encoder: it is a {architecture}.")
    if spec.kind == "reader" and not architecture.endswith(("ConditionalGeneration", "CausalLM", "LMHeadModel")):
        raise InputError(f"{spec.name!r} cannot be the reader: a {architecture} does not generate text.")


def _precision(spec: ModelSpec, config: dict[str, Any], on_gpu: bool) -> str:
    if spec.precision != "auto":
        return spec.precision
    if on_gpu and spec.gpus != 0:
        return "bf16" if spec.kind == "reader" else "fp16"  # T5 overflows in fp16
    return "int8" if spec.kind != "reader" or config.get("model_type") in SMOOTHED_READERS else "fp32"


def _server_settings(spec: ModelSpec) -> dict[str, Any]:
    from sigmavortex.models.served import probing as server_source  # the client is slow to import

    if isinstance(spec, EncoderSpec):
        return server_source.encoder_settings(spec) | _prefixes(spec)
    return server_source.reader_settings(cast(ReaderSpec, spec))


def _input_limit(spec: ReaderSpec, config: dict[str, Any]) -> int:
    positions = config.get("max_position_embeddings")
    if config.get("is_encoder_decoder"):
        return min(spec.max_input_tokens, positions or spec.max_input_tokens)
    positions = positions or config.get("n_positions")
    room = positions - spec.max_new_tokens if positions else spec.max_input_tokens
    if room < 32:
        raise InputError(
            f"reader.max_new_tokens leaves no room for a prompt in the {positions} tokens of {spec.name!r}."
        )
    return min(spec.max_input_tokens, room)


def _prefixes(spec: EncoderSpec) -> dict[str, str]:
    query, passage = _own_prefixes(spec)
    return {
        "query_prefix": query if spec.query_prefix is None else spec.query_prefix,
        "passage_prefix": passage if spec.passage_prefix is None else spec.passage_prefix,
    }


def _own_prefixes(spec: EncoderSpec) -> tuple[str, str]:
    for pattern, prefixes in _PREFIXES.items():
        if re.search(pattern, spec.name):
            return prefixes
    path = None if spec.served else _small_file(spec, "config_sentence_transformers.json")
    prompts = (json.loads(path.read_bytes()).get("prompts") if path else None) or {}
    return prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""


def _content_hash(folder: Path) -> str:
    digest = xxhash.xxh3_128()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(folder).parts):
            with path.open("rb") as file:
                while chunk := file.read(1 << 24):
                    digest.update(chunk)
    return digest.hexdigest()
