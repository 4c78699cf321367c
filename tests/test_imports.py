"""Imports point one way, and the light parts stay light."""

import ast
import subprocess
import sys

import pytest

from sigmavortex.locations import PACKAGE

# Each package, and the others that it may import. Top-level modules other than these import no package.
ALLOWED = {
    "cli": {"commands"},
    "__main__": {"cli"},
    "__init__": {"library", "stages"},
    "commands": {"library", "jobs", "datasets", "index", "results", "settings"},
    "library": {"jobs", "datasets", "index", "models", "results", "settings", "stages"},
    "jobs": {"datasets", "index", "models", "results", "settings", "stages"},
    "stages": {"index", "settings"},
    "index": {"settings"},
    "models": {"settings"},
    "datasets": set(),
    "results": {"datasets"},
    "settings": set(),
}
MODEL_LIBRARIES = {"torch", "transformers", "sentence_transformers", "spacy", "onnxruntime", "ctranslate2", "openai"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_point_one_way():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for root, *rest in imports_of(path):
            if root == "sigmavortex" and rest and rest[0] in ALLOWED.keys() - {own}:
                fine = rest[0] in ALLOWED.get(own, ())
            else:
                fine = (root != "ray" or own == "jobs") and (root not in MODEL_LIBRARIES or own == "models")
            if not fine:
                wrong.append(f"{path.relative_to(PACKAGE)} imports {'.'.join([root, *rest])}")
    assert wrong == []


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("sigmavortex.cli", {"numpy", "pandas", "pydantic", "ray", "torch"}),
        (
            "sigmavortex.pipeline.evaluation, sigmavortex.results.report, sigmavortex.running.runner",
            {"ray", *MODEL_LIBRARIES},
        ),
    ],
)
def test_nothing_heavy_comes_with(modules, absent):
    code = f"import sys, {modules}; print(*sys.modules)"
    assert absent.isdisjoint(subprocess.check_output([sys.executable, "-c", code], text=True).split())
