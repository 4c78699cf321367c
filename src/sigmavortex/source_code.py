"""Keys of this package's own source. Whatever is stored is keyed on the code that made it, so it cannot go stale."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import xxhash

from sigmavortex.locations import PACKAGE

# Settings reach a key by their values, and the others cannot change a result.
_NOT_FOLLOWED = {"settings", "errors", "terminal", "locations", "storage", "source_code", "machine", "metering"}


@cache
def source_key(*modules: str) -> str:
    """Changes with the code of these modules, or of any that they import, but not with comments or docstrings."""
    digests: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in digests:
            digests[module], imports = _read(module)
            waiting += imports
    return xxhash.xxh3_64_hexdigest(b"".join(digest for _, digest in sorted(digests.items())))


@cache
def package_key() -> str:
    """Changes with any of the package's source."""
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))))


def _file(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The digest of the module's code, and the package's modules that it imports."""
    tree = ast.parse(_file(module).read_bytes())
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            imports += _imported_modules(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # a docstring
    return xxhash.xxh3_64_digest(ast.dump(tree).encode()), imports


def _imported_modules(node: ast.ImportFrom) -> Iterator[str]:
    for name in (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)):
        package, *inner = name.split(".")
        if package == "sigmavortex" and inner and inner[0] not in _NOT_FOLLOWED and _file(name).is_file():
            yield name
