"""Where the built-in files are, and where downloads and the cache go."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent
# A wheel carries the jobs, systems and data set cards inside the package; a checkout keeps them at its top level.
BUILTIN = PACKAGE / "builtin" if (PACKAGE / "builtin").is_dir() else PACKAGE.parents[1]


def home() -> Path:
    """This machine's folder for converted models and the default cache."""
    return Path(os.environ.get("SIGMAVORTEX_HOME") or user_cache_path("sigmavortex"))
