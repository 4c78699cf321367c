"""A model's files, in a folder or on the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download, try_to_load_from_cache

from sigmavortex.errors import InputError
from sigmavortex.hashing import content_hash, fingerprint
from sigmavortex.locations import home
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json")


def pinned(spec: ModelSpec) -> dict[str, str]:
    """The name and revision that stand for exactly these files."""
    config = small_file(spec, "config.json")
    if config is None:
        raise InputError(f"The {spec.called} {spec.name!r} has no config.json, so it is not a transformers model.")
    _refuse_remote_code(spec)
    if Path(spec.name).is_dir():
        return {"name": str(config.parent.absolute()), "revision": _content_hash(config.parent)}
    return {"name": spec.name, "revision": config.parent.name}


def _refuse_remote_code(spec: ModelSpec) -> None:
    """transformers would load such a model as another of its `model_type`, and give meaningless outputs in silence.

    A model that has since been ported still names its old code, whose class of configuration transformers then has.
    """
    config = read_json(spec)
    if own_classes := config.get("auto_map"):
        from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES  # slow to import

        if str(own_classes.get("AutoConfig")).rpartition(".")[2] != CONFIG_MAPPING_NAMES.get(config.get("model_type")):
            raise InputError(
                f"The {spec.called} {spec.name!r} needs code from its own repository, which is never run here. "
                "Choose another model, or put an encoder or a reader behind a server and give its base_url."
            )


def read_json(spec: ModelSpec, filename: str = "config.json") -> Any:
    """An empty mapping where the model has no such file."""
    path = small_file(spec, filename)
    return json.loads(path.read_bytes()) if path else {}


def architecture(spec: ModelSpec) -> str:
    return str((read_json(spec).get("architectures") or [""])[0])


def small_file(spec: ModelSpec, filename: str) -> Path | None:
    """Downloaded unless this machine has it, or knows that the model has none."""
    if Path(spec.name).is_dir():
        path = Path(spec.name) / filename
        return path if path.is_file() else None
    try:
        if (known := _cached(spec, filename)) is not None:
            return Path(known) if isinstance(known, str) else None
        if filename not in _file_names(spec):
            return None
        return Path(hf_hub_download(spec.name, filename, revision=spec.revision))
    except (OSError, ValueError) as error:
        raise _unavailable(spec, error) from error


def fetch(spec: ModelSpec) -> Path:
    """The folder of a resolved model, downloaded with a progress bar if this machine lacks it."""
    if Path(spec.name).is_dir():
        return Path(spec.name)
    try:
        has_tokenizer = any(isinstance(_cached(spec, name), str) for name in _TOKENIZER_FILES)
        if not (has_tokenizer and any(_has_weights(spec, name) for name in _WEIGHT_FILES)):
            # The weights come last, so that their presence means a whole download.
            for patterns in (_SMALL_FILES, _weights_patterns(_file_names(spec))):
                snapshot_download(spec.name, revision=spec.revision, allow_patterns=patterns)
        return Path(hf_hub_download(spec.name, "config.json", revision=spec.revision)).parent
    except OSError as error:
        raise _unavailable(spec, error) from error


def weight_bytes(spec: ModelSpec, precision: str) -> int:
    """What its weights take in this precision. It downloads none of them."""
    config_file, config = small_file(spec, "config.json"), read_json(spec)
    assert config_file
    if Path(spec.name).is_dir() or any(_has_weights(spec, name) for name in _WEIGHT_FILES):
        patterns = _weights_patterns([path.name for path in config_file.parent.iterdir()])
        stored = sum(path.stat().st_size for pattern in patterns for path in config_file.parent.glob(pattern))
    else:
        patterns = _weights_patterns(_file_names(spec))
        try:
            listed = snapshot_download(spec.name, revision=spec.revision, allow_patterns=patterns, dry_run=True)
        except OSError as error:
            raise _unavailable(spec, error) from error
        stored = sum(file.file_size or 0 for file in listed)
    is_stored_in_half = (config.get("dtype") or config.get("torch_dtype")) in ("float16", "bfloat16")
    return stored // (2 if is_stored_in_half else 4) * (4 if precision == "fp32" else 2)


def _weights_patterns(names: list[str]) -> list[str]:
    """Mistral's repositories hold the weights a second time, as `consolidated.safetensors`."""
    is_safe = any(name.endswith(".safetensors") for name in names)
    return ["model*.safetensors", "*/*.safetensors"] if is_safe else ["*pytorch_model*.bin"]


def _cached(spec: ModelSpec, filename: str) -> object:
    return try_to_load_from_cache(spec.name, filename, revision=spec.revision)


def _file_names(spec: ModelSpec) -> list[str]:
    """Kept on this machine, so that it can tell offline a file that the model lacks from one never downloaded."""
    config = _cached(spec, "config.json") or hf_hub_download(spec.name, "config.json", revision=spec.revision)
    if not isinstance(config, str):
        return []
    commit = Path(config).parent.name
    listing = Location.of(home() / "models" / "listings" / fingerprint(spec.name, commit))
    if not listing.exists():
        listing.write_json(list_repo_files(spec.name, revision=commit))
    return list(listing.read_json())


def _has_weights(spec: ModelSpec, filename: str) -> bool:
    """Whether this machine holds the file, or every shard that its index names."""
    index = _cached(spec, f"{filename}.index.json")
    shards = set(json.loads(Path(index).read_bytes())["weight_map"].values()) if isinstance(index, str) else {filename}
    return all(isinstance(_cached(spec, shard), str) for shard in shards)


def _unavailable(spec: ModelSpec, error: Exception) -> InputError:
    reason = str(error.__cause__ or error).strip().partition("\n")[0]
    return InputError(
        f"Cannot get the {spec.called} {spec.name!r}: it is not a folder, and the Hugging Face hub did not give it "
        f"({reason}). Check the name, the revision and the connection. For a machine without internet, run "
        "`sigmavortex fetch` on one that has it."
    )


def _content_hash(folder: Path) -> str:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return content_hash(
        *(path for path in files if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    )
