"""Choosing GPUs and placing models on them, with stand-ins for the cards."""

import json
import os
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch

from sigmavortex.executors import in_process
from sigmavortex.executors.gpu_places import SearchShare, gpu_places
from sigmavortex.executors.ray import startup
from sigmavortex.indexing.model_placement import fitted_to_gpus
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.models import gpus
from sigmavortex.models.gpus import Gpu
from sigmavortex.models.sources import files
from sigmavortex.storage import Location

GB = 10**9
V100, T4, A100, RTX_4090, LATER = (7, 0), (7, 5), (8, 0), (8, 9), (13, 0)


@pytest.fixture
def install(monkeypatch):
    """Takes each card's version and free gigabytes. torch is the CUDA 13 build."""

    def install(*cards):
        def properties(number):
            major, minor = cards[number][0]
            return SimpleNamespace(name="card", major=major, minor=minor, uuid=number, total_memory=80 * GB)

        def nvidia_smi(command, **_):
            return SimpleNamespace(stdout=f"{cards[int(command[1].rpartition('-')[2])][1] * GB >> 20}\n")

        monkeypatch.setattr(gpus, "shutil", SimpleNamespace(which=str))
        monkeypatch.setattr(gpus, "subprocess", SimpleNamespace(run=nvidia_smi))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"])
        gpus.usable_gpus.cache_clear()

    yield install
    gpus.usable_gpus.cache_clear()


def test_a_card_without_kernels_and_one_that_a_server_fills_are_left_out(install, monkeypatch):
    install((V100, 32), (A100, 7), (RTX_4090, 24), (T4, 15), (LATER, 28))
    assert {gpu.device: gpu.has_bf16 for gpu in gpus.usable_gpus()} == {"cuda:2": True, "cuda:3": False, "cuda:4": True}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,3,5,6,7")
    assert startup._visible_gpus() == {"CUDA_VISIBLE_DEVICES": "5,6,7"}


def test_apples_gpu_is_found(install, monkeypatch):
    install()
    monkeypatch.setattr(gpus, "platform", SimpleNamespace(system=lambda: "Darwin", machine=lambda: "arm64"))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 12 * GB)
    assert (gpus.fullest_gpu().device, startup._visible_gpus()) == ("mps", {})


@pytest.fixture
def placed(tmp_path, monkeypatch):
    """The resolved plan of a job whose readers are folders, each with the gigabytes of its half-precision weights."""
    monkeypatch.setattr(files, "_content_hash", lambda folder: folder.name)

    def placed(gpu, count, readers, model_type="llama", **job):
        names = []
        for number, gigabytes in enumerate(readers):
            names.append(str(folder := tmp_path / f"reader-{number}"))
            folder.mkdir()
            config = {"architectures": ["XForCausalLM"], "model_type": model_type, "dtype": "bfloat16"}
            (folder / "config.json").write_text(json.dumps(config))
            for name in ("model.safetensors", "consolidated.safetensors"):
                with (folder / name).open("wb") as sparse:
                    sparse.truncate(gigabytes * GB)
        job = {"datasets": ["demo"], "systems": ["naive"], "sweep": {"reader.name": names}} | job
        return fitted_to_gpus(make_plan(load_job(job)), gpu, count, SearchShare()).resolve_models(count)

    return placed


def test_three_large_readers_fit_four_cards_on_ray_and_in_process(placed, install, tmp_path):
    install(*[(A100, 40)] * 4)
    models = placed(gpus.fullest_gpu(), 4, [16, 16, 16]).models
    readers, places = [model for model in models if model.kind == "reader"], gpu_places(models, 4, can_grow=False)
    assert all(sum(gpu in places[reader.key] for reader in readers) <= 2 for gpu in range(4))
    assert all(len(places[reader.key]) >= 2 for reader in readers)
    with closing(in_process.InProcess(Location.of(tmp_path))) as executor:
        executor.use_models(models)
        assert len({executor._devices[reader.key] for reader in readers}) > 1


def test_beside_a_server_what_does_not_fit_runs_on_the_cpu_with_a_note(placed):
    plan = placed(Gpu("cuda:0", "H100", 7 * GB, True), 1, [16])
    by_kind = {model.kind: (bool(model.gpus), model.precision) for model in plan.models}
    assert by_kind == {"encoder": (True, "fp16"), "reader": (False, "fp32")}
    assert ["runs on the CPU" in note and "7.0 GB free" in note for note in plan.notes] == [True]


@pytest.mark.parametrize(("model_type", "precision"), [("llama", "fp16"), ("gemma2", "fp32")])
def test_a_card_without_bf16_gets_none_and_int8_books_no_card(placed, model_type, precision):
    plan = placed(Gpu("cuda:0", "T4", 15 * GB, False), 1, [2], model_type, encoder={"precision": "int8"})
    by_kind = {model.kind: (bool(model.gpus), model.precision) for model in plan.models}
    assert by_kind == {"encoder": (False, "int8"), "reader": (True, precision)}


def test_what_ray_starts_has_the_users_models_and_login(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("HF_HOME", "HF_HUB_CACHE", "XDG_"))]:
        monkeypatch.delenv(name)
    code = "from huggingface_hub.constants import HF_HUB_CACHE, HF_TOKEN_PATH; print(HF_HUB_CACHE, HF_TOKEN_PATH)"
    with startup.Loopback(str(tmp_path)).starting():
        in_an_actor = subprocess.check_output([sys.executable, "-c", code])
    assert in_an_actor == subprocess.check_output([sys.executable, "-c", code])
