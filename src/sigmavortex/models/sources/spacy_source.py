"""Finding a spaCy pipeline. The default one is not on PyPI, so it comes from conda-forge."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, util
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from sigmavortex.errors import InputError
from sigmavortex.models.sources.local_store import made_once

_DEFAULT, _VERSION = "en_core_web_sm", "3.8.0"
_SHA256 = "27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121"


def revision(name: str) -> str:
    version = _VERSION if name == _DEFAULT else json.loads((fetch(name) / "meta.json").read_bytes())["version"]
    return f"{version} spacy-{metadata.version('spacy')}"


def fetch(name: str) -> Path:
    if name == _DEFAULT:
        root = made_once(f"{_DEFAULT}-{_VERSION}", _download)
    elif name.isidentifier() and (package := util.find_spec(name)) and package.origin:
        root = Path(package.origin).parent
    else:
        root = Path(name)
    config = next(root.rglob("config.cfg"), None)
    if config is None:
        raise InputError(f"The parser {name!r} is neither an installed spaCy pipeline nor a folder that holds one.")
    return config.parent


def _download(folder: Path) -> None:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    async def download() -> None:
        (records,) = await Gateway().query(
            ["conda-forge"], ["noarch"], [f"spacy-model-{_DEFAULT} =={_VERSION}"], recursive=False
        )
        url = next(record.url for record in records if record.sha256 == bytes.fromhex(_SHA256))
        await download_and_extract(Client(), url, folder, bytes.fromhex(_SHA256))

    # Its own thread, because a notebook already runs an event loop on this one.
    with Progress(console=Console(stderr=True), transient=True) as progress, ThreadPoolExecutor(1) as thread:
        progress.add_task(f"Fetching {_DEFAULT}", total=None)
        try:
            thread.submit(asyncio.run, download()).result()
        except Exception as error:
            raise InputError(f"Cannot fetch {_DEFAULT} from conda-forge: {error}") from error
