"""File names made from users' names for data sets and systems."""

import re
import unicodedata


class FileNames:
    """Names that are safe in any folder and in LaTeX, and distinct even where case is ignored."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        spelt = unicodedata.normalize("NFKD", wanted.replace("σ", "sigma").replace("−", "no_"))
        name = stem = re.sub(r"[^A-Za-z0-9]+", "_", spelt).strip("_")[:120] or "unnamed"
        copies = 1
        while name.lower() in self._taken:
            copies += 1
            name = f"{stem}_{copies}"
        self._taken.add(name.lower())
        return name
