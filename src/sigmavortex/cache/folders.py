"""Where a cache is, and its folders."""

from pathlib import Path

from sigmavortex.locations import home
from sigmavortex.storage import Location


def cache_location(cache: str | Path | None) -> Location:
    return Location.of(cache or home() / "cache")


def shelves_folder(cache: Location) -> Location:
    return cache / "calls-2"


def indices_folder(cache: Location) -> Location:
    return cache / "indices"


def servers_folder(cache: Location) -> Location:
    """What each server last said of its model."""
    return cache / "servers"


def retrievers_folder(cache: Location) -> Location:
    """What users' retrievers have built."""
    return cache / "retrievers"
