"""The cards of the built-in data sets."""

from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict

from sigmavortex.locations import BUILTIN

FOLDER = BUILTIN / "datasets"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    source: str
    scorer: str
    licence: str
    credit: str
    # Under $SIGMAVORTEX_DATA/dev, or beside the card where there is no hub source.
    file: str
    hub: str | None = None
    config: str | None = None
    split: str | None = None


def card_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def find_card(name: str) -> Card | None:
    if name not in card_names():
        return None
    return Card.model_validate(yaml.safe_load(Path(FOLDER, f"{name}.yaml").read_bytes()))
