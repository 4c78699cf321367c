"""Keys of this package's own source. Whatever is stored is keyed on the code that made it, so it cannot go stale.

A key covers the definitions that can be reached by name from where the work starts, and the versions of the numeric
libraries that those use. It leaves out comments, docstrings, the text of errors, and which file a definition is in.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from sigmavortex.locations import PACKAGE

# Settings reach a key by their values, and so do the choice of an engine and of a model's files. The others cannot
# change a result.
_NOT_FOLLOWED = (
    *("settings", "models.engines", "models.gpus", "models.sources.files", "models.sources.local_store"),
    *("errors", "terminal", "locations", "storage", "source_code", "machine", "concurrency.metering"),
)
# The libraries whose releases can change an output by more than its last bit, and their distributions.
_LIBRARIES = {
    name: name
    for name in ("torch", "transformers", "tokenizers", "onnx", "onnxruntime", "ctranslate2", "spacy", "lightgbm")
} | {"sentence_transformers": "sentence-transformers", "faiss": "faiss-cpu", "Stemmer": "PyStemmer"}
# Stands for the statements of a module that bind no name. They run whichever of its names is used.
_ON_IMPORT = ""


class _Name(NamedTuple):
    module: str
    # None: all of the module.
    name: str | None


class _Module(NamedTuple):
    statements: dict[str, list[ast.stmt]]
    # What each name that is imported anywhere in it stands for.
    imports: dict[str, list[_Name]]


@cache
def source_key(*starts: str) -> str:
    """Each start is `module:name`, or a whole `module`."""
    reached = [_Name(module, name or None) for module, _, name in (start.partition(":") for start in starts)]
    for start in reached:
        _read(start.module)  # raises for a module that has moved, whose key would otherwise never change
    numbers = {name: number for number, name in enumerate(reached)}
    digest = xxhash.xxh3_64()
    for name in reached:  # it grows, in an order that follows from the code alone
        code, used = _definition(name)
        for other in used:
            if other not in numbers:
                numbers[other] = len(reached)
                reached.append(other)
        digest.update(f"{code}{[numbers[other] for other in used]}\n".encode())
    return digest.hexdigest()


@cache
def package_key() -> str:
    """Changes with any of the package's source."""
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))))


def _definition(wanted: _Name) -> tuple[str, list[_Name]]:
    """What stands for it in a key, and the names that it uses."""
    module, name = wanted
    if (library := module.partition(".")[0]) != "sigmavortex":
        return f"{module}:{name} {library_version(library)}", []
    if any(f"{module}.".startswith(f"sigmavortex.{part}.") for part in _NOT_FOLLOWED) or not _file(module).is_file():
        return "", []
    source = _read(module)
    if name is None:
        return "", [_Name(module, defined) for defined in source.statements]
    statements = source.statements.get(name, [])
    used = [other for statement in statements for other in _names_in(statement, module)]
    on_import = [_Name(module, _ON_IMPORT)] if name and _ON_IMPORT in source.statements else []
    return portable_dump(statements), [*used, *source.imports.get(name, ()), *on_import]


@cache
def library_version(library: str) -> str:
    """Empty for one that is no part of a key, or that is not installed under its usual name."""
    found = metadata.distributions(name=_LIBRARIES[library]) if library in _LIBRARIES else ()
    return next((distribution.version for distribution in found), "")


def _names_in(node: ast.AST, module: str) -> Iterator[_Name]:
    source = _read(module)
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in source.imports:
        for imported in source.imports[node.value.id]:
            yield imported._replace(name=imported.name or node.attr)
    elif isinstance(node, ast.Name):
        yield from source.imports.get(node.id, ())
        if node.id in source.statements:
            yield _Name(module, node.id)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _names_in(child, module)


def portable_dump(node: Any) -> str:
    """As `ast.dump`, but without the empty fields and the empty parts of f-strings that Python's versions differ in."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, list):
        return f"[{','.join(map(portable_dump, node))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: value for name, value in ast.iter_fields(node) if name != "ctx"}
    if isinstance(node, ast.JoinedStr):
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    filled = (f"{name}={portable_dump(value)}" for name, value in sorted(fields.items()) if value not in (None, []))
    return f"{type(node).__name__}({','.join(filled)})"


def _file(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _read(module: str) -> _Module:
    reader = _Reader()
    statements: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in reader.visit(ast.parse(_file(module).read_bytes())).body:
        for name in _bound_by(statement):
            statements[name].append(statement)
    return _Module(dict(statements), dict(reader.imports))


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.If) and not statement.body + statement.orelse:  # it held only imports
        return []
    stored = [node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)]
    names = [node.id for node in stored if isinstance(node, ast.Name)]
    is_plain = isinstance(statement, ast.Assign | ast.AnnAssign) and not any(
        isinstance(node, ast.Attribute | ast.Subscript) for node in stored
    )
    return names if is_plain else [_ON_IMPORT]


class _Reader(ast.NodeTransformer):
    """Takes the imports out of a module, and drops what cannot change a result."""

    def __init__(self) -> None:
        self.imports: dict[str, list[_Name]] = defaultdict(list)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.imports[alias.asname or alias.name.partition(".")[0]].append(_Name(alias.name, None))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        for alias in node.names:
            inner = f"{node.module}.{alias.name}"
            is_module = inner.startswith("sigmavortex.") and _file(inner).is_file()
            imported = _Name(inner, None) if is_module else _Name(str(node.module), alias.name)
            self.imports[alias.asname or alias.name].append(imported)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """A name in quotation marks may be an annotation's only mention of a class whose methods are called."""
        for field in ("annotation", "returns"):
            if annotation := getattr(node, field, None):
                names = re.findall(r"(\w+)(?:\.(\w+))?", ast.unparse(annotation))
                mentions = [
                    ast.Attribute(ast.Name(name), member) if member else ast.Name(name) for name, member in names
                ]
                setattr(node, field, ast.List(list[ast.expr](mentions)))
        return super().generic_visit(node)
