"""The cluster's files, and the plan of GPUs. No Ray is started."""

import re
from collections import Counter
from importlib import metadata

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ray.autoscaler._private.util import prepare_config, validate_config

from sigmavortex.errors import InputError
from sigmavortex.executors.gpu_places import gpu_places
from sigmavortex.jobs.configs import expand
from sigmavortex.jobs.job_file import load_job
from sigmavortex.locations import BUILTIN
from sigmavortex.settings.models import EncoderSpec


@pytest.fixture(scope="module")
def launcher():
    """With Ray's defaults filled in, as they are what would open the dashboard and install a nightly build."""
    return prepare_config(yaml.safe_load((BUILTIN / "ray_cluster.yaml").read_text()))


def test_the_launcher_file_fits_rays_schema(launcher):
    validate_config(launcher)
    head, worker = (launcher["available_node_types"][name] for name in (launcher["head_node_type"], "gpu_worker"))
    assert "GPU" not in head["resources"]
    assert worker["resources"]["GPU"] >= 1
    assert worker["min_workers"] == 0 < worker["max_workers"]


def test_the_cluster_is_closed_and_runs_the_ray_that_is_tested(launcher):
    assert launcher["auth_mode"] == "token"
    assert re.findall(r"--dashboard-host=(\S+)", " ".join(launcher["head_start_ray_commands"])) == ["127.0.0.1"]
    for node in ("head", "worker"):
        assert "--disable-usage-stats" in launcher[f"{node}_start_ray_commands"][-1]
        installed = re.findall(r"ray\[default\]([^'\"]*)", " ".join(launcher[f"{node}_setup_commands"]))
        assert installed == [f"=={metadata.version('ray')}"]


def test_every_node_has_an_image_pinned_packages_and_a_role_that_the_head_may_pass(launcher):
    roles = yaml.safe_load((BUILTIN / "ray_cluster_roles.yaml").read_text())["Resources"]
    role_by_profile = {
        resource["Properties"]["InstanceProfileName"]: resource["Properties"]["Roles"][0]["Ref"]
        for resource in roles.values()
        if resource["Type"] == "AWS::IAM::InstanceProfile"
    }
    head, worker = (launcher["available_node_types"][name]["node_config"] for name in ("head", "gpu_worker"))
    assert head["ImageId"] == worker["ImageId"] and "ubuntu-24.04" in head["ImageId"]
    head_role, worker_role = (role_by_profile[node["IamInstanceProfile"]["Name"]] for node in (head, worker))
    [policy] = roles[head_role]["Properties"]["Policies"]
    allowed = {statement["Action"]: statement["Resource"] for statement in policy["PolicyDocument"]["Statement"]}
    assert allowed["iam:PassRole"] == {"Fn::GetAtt": [worker_role, "Arn"]} and "ssm:GetParameters" in allowed
    assert "--constraint ~/constraints.txt" in " ".join(launcher["worker_setup_commands"])
    assert (BUILTIN / launcher["file_mounts"]["~/constraints.txt"]).is_file()


def test_the_cluster_job_asks_an_empty_cluster_for_gpus_that_it_can_get(launcher):
    configs, _ = expand(load_job("cluster"))
    models = {model.key: model for config in configs for model in config.recipe.models.values()}
    networks = [key for key, model in models.items() if model.kind != "parser"]
    assert gpu_places(list(models.values()), 0, can_grow=True) == {key: [0, 1, 2, 3] for key in networks}
    assert launcher["max_workers"] >= 4
    assert {config.settings.encoder.name for config in configs} == {"sentence-transformers/all-mpnet-base-v2"}


def models_of(*wishes):
    return [EncoderSpec(name=str(number), gpus=gpus, replicas=count) for number, (gpus, count) in enumerate(wishes)]


@pytest.mark.parametrize(
    ("wishes", "gpus", "expected"),
    [
        ([(0.3333, None)] * 3, 2, [[0, 1]] * 3),
        ([(1, None), (1, None)], 2, [[0], [1]]),
        ([(0.25, None), (0.75, None), (0, None)], 2, [[0, 1], [0, 1], None]),
        ([(0.5, 4)], 2, [[0, 1, 0, 1]]),
        ([(0.5, None), (1, 2)], 3, [[1], [0, 2]]),
    ],
)
def test_replicas_spread_and_leave_room_for_every_model(wishes, gpus, expected):
    places = gpu_places(models := models_of(*wishes), gpus, can_grow=False)
    assert [places.get(model.key) for model in models] == expected


@pytest.mark.parametrize(("wishes", "gpus"), [([(0.6, None)] * 3, 2), ([(0.1, None)], 0), ([(2, None)], 4)])
def test_what_could_never_start_is_refused(wishes, gpus):
    with pytest.raises(InputError, match="Lower"):
        gpu_places(models_of(*wishes), gpus, can_grow=False)


def test_search_keeps_its_share_of_every_gpu():
    (model,) = models = models_of((0.3, 3))
    assert gpu_places(models, 2, can_grow=False, for_search=0.4) == {model.key: [0, 1, 0]}
    for gpus, share, cause in [(2, 0.5, "does not fit"), (2, 0.8, "add up to more"), (0, 0.1, "has none")]:
        with pytest.raises(InputError, match=cause):
            gpu_places(models, gpus, can_grow=False, for_search=share)


@given(st.lists(st.tuples(st.integers(1, 100), st.none() | st.integers(1, 5)), max_size=5), st.integers(0, 6))
def test_no_gpu_is_overbooked_and_no_model_left_out(wishes, gpus):
    models, load = models_of(*((percent / 100, count) for percent, count in wishes)), Counter()
    places = gpu_places(models, gpus, can_grow=True)
    for model, (percent, count) in zip(models, wishes, strict=True):
        assert len(places[model.key]) == count if count else places[model.key]
        for gpu in places[model.key]:
            load[gpu] += percent
    assert max(load.values(), default=0) <= 100
