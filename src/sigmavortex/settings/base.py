"""What all groups of settings have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Fraction = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]


class Group(BaseModel):
    # Defaults are validated too, so that a default of 60 and a given 60.0 are the same setting.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class Stage(Group):
    enabled: bool = False


def flatten(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"sdc": {"tau": 1}}` as `{"sdc.tau": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
