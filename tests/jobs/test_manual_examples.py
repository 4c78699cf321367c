"""The job files in the manual run, and it names every parameter."""

import re
from pathlib import Path

import pytest
import yaml

from sigmavortex.jobs.job import Job
from sigmavortex.settings.base import flatten
from sigmavortex.settings.configuration import MODEL_ROLES, Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md"), ROOT / "results" / "README.md"]
EXAMPLES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "jobs.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_job_runs(run_job, example):
    run = run_job(**yaml.safe_load(example))
    assert len(run.read("queries")) == run.info["rows"] > len(run.configs) > 5


def test_every_key_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    parameters = [
        name for name in flatten(Settings().model_dump(exclude=set(MODEL_ROLES))) if not name.endswith(".enabled")
    ]
    internal = {"models", "folder", "calibrated.contents", "outside"}
    assert [key for key in {*parameters, *Job.model_fields} - internal if f"`{key}" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    targets = [(page.parent / name if name else page, anchor) for name, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path.name, anchor) for path, anchor in targets if anchor and anchor not in anchors_of(path)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
