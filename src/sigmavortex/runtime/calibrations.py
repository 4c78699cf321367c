"""What is measured once for a corpus, before any question is evaluated."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class CalibrationKey(Generic[Value]):
    """Names a calibration of type `Value` by all the settings that decide it."""

    kind: str
    settings: Hashable


class Calibrations:
    def __init__(self) -> None:
        self._values: dict[CalibrationKey[Any], Any] = {}

    def __contains__(self, key: CalibrationKey[Any]) -> bool:
        return key in self._values

    def __getitem__(self, key: CalibrationKey[Value]) -> Value:
        return self._values[key]

    def __setitem__(self, key: CalibrationKey[Value], value: Value) -> None:
        self._values[key] = value

    def get(self, key: CalibrationKey[Value]) -> Value | None:
        return self._values.get(key)
