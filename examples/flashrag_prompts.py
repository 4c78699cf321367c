"""Prints the built-in job `flashrag` with the prompts of your own copy of FlashRAG, none of whose code is run.

python examples/flashrag_prompts.py path/to/FlashRAG > original.yaml
"""

import ast
import sys
from pathlib import Path
from typing import Any

import yaml

from sigmavortex.jobs.job_file import find_file
from sigmavortex.yaml_files import read_mapping


def text_called(name: str, file: Path, function: str | None = None) -> str:
    """The first string that is assigned to this name or passed under it, in the file or in one of its functions."""
    scopes: list[ast.AST] = [ast.parse(file.read_bytes())]
    if function:
        scopes = [node for node in ast.walk(scopes[0]) if isinstance(node, ast.FunctionDef) and node.name == function]
    for node in (node for scope in scopes for node in ast.walk(scope)):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=found)], value=ast.Constant(value=str(text)))
                | ast.keyword(arg=found, value=ast.Constant(value=str(text)))
            ) if found == name:
                return text
    sys.exit(f"{file} has no text called `{name}`. This version of FlashRAG keeps its prompts elsewhere.")


def standard_prompts(package: Path) -> dict[str, Any]:
    """`package` is the folder `flashrag`, in its repository or where it is installed."""
    file = package / "prompt" / "base_prompt.py"
    return {
        "prompt.system": text_called("base_system_prompt", file).replace("{reference}", "{context}\n"),
        "prompt.with_context": text_called("base_user_prompt", file),
        "prompt.passage": "Doc {number}(Title: {title}) {text}",
        "prompt.separator": "\n",
    }


def closed_book_prompts(repository: Path) -> dict[str, Any]:
    file = repository / "examples" / "methods" / "run_exp.py"
    return {
        "prompt.system": text_called("system_prompt", file, "zero_shot"),
        "prompt.closed_book": text_called("user_prompt", file, "zero_shot"),
        # It is never used, but one of the two templates must have a place for passages.
        "prompt.with_context": "{context}\n\n{question}",
    }


def job_with_prompts_of(repository: Path) -> dict[str, Any]:
    job = read_mapping(find_file("job", "flashrag", "jobs"))
    job["set"] |= standard_prompts(repository / "flashrag")
    job["systems"] = [{"name": "closed_book", "set": closed_book_prompts(repository)}, "naive"]
    return job


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        print(yaml.safe_dump(job_with_prompts_of(Path(sys.argv[1])), sort_keys=False))
    except OSError as error:
        sys.exit(f"{error}. Name the folder of FlashRAG's repository.")
