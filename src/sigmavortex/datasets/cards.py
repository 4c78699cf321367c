"""The cards of the built-in data sets. A card is a YAML file with the keys of a job's data set entry."""

from pathlib import Path

from sigmavortex.locations import BUILTIN
from sigmavortex.yaml_files import read_mapping


def built_in_cards() -> dict[str, Path]:
    return {path.stem: path for path in (BUILTIN / "datasets").glob("*.yaml")}


def built_in_title(name: str) -> str | None:
    card = built_in_cards().get(name)
    return read_mapping(card)["title"] if card else None
