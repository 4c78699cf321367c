"""Imports point one way, and the light parts stay light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from sigmavortex.locations import PACKAGE

# Each package, and the others that it may import. Top-level modules other than these import no package.
# Any may import `chat` and `concurrency`, which know nothing of the rest.
_STAGES = {"stages", "runtime", "datasets", "index", "models", "settings"}
_EXECUTORS = {"executors", "cache", "index", "models", "settings", "runtime"}
_PLANS = {"jobs", "user_code", "recipes", "plugins", "methods", "results", *_STAGES}
ALLOWED = {
    "__main__": {"cli"},
    "__init__": {"library", "plugins"},
    "cli": {"commands"},
    "commands": {"library", "serving", "fitting", "running", "indexing", *_PLANS, *_EXECUTORS},
    "library": {"running", "indexing", *_PLANS, *_EXECUTORS},
    "serving": {"running", "indexing", *_PLANS, *_EXECUTORS},
    "fitting": {"running", "indexing", *_PLANS, *_EXECUTORS},
    "running": {"indexing", *_PLANS, *_EXECUTORS},
    "indexing": {"jobs", "datasets", *_EXECUTORS},
    "jobs": _PLANS,
    "executors": _EXECUTORS,
    "recipes": {"plugins", *_STAGES},
    # The built-in methods have only what users' methods have: the top-level names.
    "methods": set(),
    "plugins": {"user_code", *_STAGES},
    "stages": _STAGES,
    "runtime": {"index", "models", "settings"},
    "index": {"settings"},
    "models": {"settings", "user_code", "cache"},
    "results": {"datasets", "settings"},
    "cache": set(),
    "chat": set(),
    "concurrency": set(),
    "user_code": {"settings"},
    "datasets": set(),
    "settings": set(),
}
MODEL_LIBRARIES = {"torch", "transformers", "sentence_transformers", "spacy", "onnxruntime", "ctranslate2", "aiohttp"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} <= ALLOWED.keys()


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        place = path.relative_to(PACKAGE)
        package = place.parts[0].removesuffix(".py")
        for root, *rest in imports_of(path):
            if root == "sigmavortex" and rest and rest[0] in ALLOWED.keys() - {package, "chat", "concurrency"}:
                is_fine = rest[0] in ALLOWED.get(package, ())
            elif root == "ray":
                is_fine = place.parts[:2] == ("executors", "ray")
            else:
                is_fine = root != "bm25s" and (
                    root not in MODEL_LIBRARIES or package == "models" or (root, package) == ("aiohttp", "serving")
                )
            if not is_fine:
                wrong.append(f"{place} imports {'.'.join([root, *rest])}")
    assert wrong == []


def test_the_models_import_each_other_in_no_circle():
    def module_of(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    files = {module_of(path): path for path in (PACKAGE / "models").rglob("*.py")}
    graph = {
        name: {".".join(parts[:end]) for parts in imports_of(path) for end in (None, -1)} & files.keys()
        for name, path in files.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == files.keys()


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("sigmavortex.cli", {"numpy", "pandas", "pydantic", "ray", "torch"}),
        (
            "sigmavortex.recipes.evaluation, sigmavortex.results.report, sigmavortex.running.runner",
            {"ray", "faiss", "bm25s", "jax", *MODEL_LIBRARIES},
        ),
    ],
)
def test_nothing_heavy_comes_with(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert absent.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())
