"""A cluster of three nodes on this machine, joined by its address."""

import json
import shutil
from contextlib import closing

import pytest
from drivers import assert_same_tables, cluster_of, drivers, wait_until

from sigmavortex.errors import InputError
from sigmavortex.executors.ray.startup import ray_session
from sigmavortex.locations import BUILTIN
from sigmavortex.models.resolving import resolve
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.stages.calibrated.files import SHIPPED_WEIGHTS
from sigmavortex.storage import Location


@pytest.fixture(scope="module")
def cluster(bucket):
    with cluster_of(3) as cluster:
        yield cluster


def test_three_nodes_give_one_nodes_tables_without_the_drivers_disk(cluster, bucket, run_job, tmp_path):
    disk, empty_home = tmp_path / "disk", tmp_path / "home"
    disk.mkdir()
    shutil.copy(BUILTIN / "datasets" / "demo.jsonl", disk)
    shutil.copy(SHIPPED_WEIGHTS, disk / "weights.json")
    # One replica of the models that are slow to load; the encoder has one on each node.
    calibrated = {"sigma.enabled": False, "fv.enabled": False, "calibrated.weights": str(disk / "weights.json")}
    job = {
        "datasets": [{"path": str(disk / "demo.jsonl"), "limit": 6}],
        "systems": [{"name": "paper", "set": {"fv.enabled": False}}, {"name": "calibrated", "set": calibrated}],
        "reader": {"name": "google/flan-t5-small", "replicas": 1},
        "parser": {"replicas": 1},
        "block_size": 2,
        "report": False,
    }
    alone = run_job(**job)
    (disk / "job.yaml").write_text(json.dumps(job | {"index": {"shards": 3}}))
    with drivers() as start:
        where = ["--address", cluster.address, "--out", bucket / "out", "--cache", bucket / "cache"]
        environment = {"SIGMAVORTEX_HOME": str(empty_home), "PYTHONHASHSEED": "1"}
        driver = start("run", disk / "job.yaml", *where, environment=environment)
        driver.wait_for((bucket / "out" / "run.json").exists)
        shutil.rmtree(disk)
        driver.end()
    assert RunFolder(bucket / "out").info["hardware"]["nodes"] == 3
    assert_same_tables(bucket / "out", alone)
    assert not empty_home.exists()


@pytest.fixture
def on_ray(cluster, tmp_path):
    from sigmavortex.executors.ray.executor import RayExecutor

    with ray_session(cluster.address) as is_local, closing(RayExecutor(Location.of(tmp_path), is_local)) as executor:
        yield executor


def test_models_share_the_gpus_that_arrive_and_none_waits_for_one_that_never_does(cluster, on_ray, tmp_path, caplog):
    import ray

    with pytest.raises(InputError, match="cannot see"):
        on_ray.check_shared(Location.of(tmp_path / "only-on-the-driver"))
    # Logical GPUs: Ray books them, and the int8 engine never looks for them.
    large, small = (
        resolve(EncoderSpec(precision="int8", max_tokens=tokens, gpus=share, replicas=count), on_gpu=True)
        for tokens, share, count in [(64, 0.75, 2), (32, 0.25, 3)]
    )
    on_ray.use_models([large, small])
    assert "asks for 3 GPUs and the cluster has 0" in caplog.text
    node = cluster.add_node(num_cpus=0, num_gpus=2)

    def encode(services, model):
        return len(services.ask(model, "encode_queries", ["Which river?"])[0].output)

    def room():
        """On each GPU that is there. Ray names it after its placement group."""
        free = ray.available_resources()
        return sorted(free.get(name, 0) for name in ray.cluster_resources() if name.startswith("GPU_group_0_"))

    assert list(on_ray.map(encode, [(small,), (large,)])) == [384 * 4] * 2
    wait_until(lambda: room() in ([0, 0], [0, 0.75]), seconds=60)  # any two of the three may have come
    on_ray.close()
    wait_until(lambda: ray.available_resources().get("GPU") == 2, seconds=60)
    cluster.remove_node(node)


def test_search_beside_a_model_on_each_gpu_gives_the_same_tables(cluster, run_job, tmp_path):
    job = {"datasets": ["demo"], "systems": ["hybrid"], "reader": None, "encoder": {"precision": "int8"}}
    alone = run_job(**job, report=False)
    (tmp_path / "job.yaml").write_text(json.dumps(job | {"report": False, "index": {"shards": 3, "gpus": 0.25}}))
    node = cluster.add_node(num_cpus=0, num_gpus=2)
    with drivers() as start:
        where = ["--address", cluster.address, "--out", tmp_path / "on-gpus", "--cache", tmp_path / "their-cache"]
        start("run", tmp_path / "job.yaml", *where).end()
    cluster.remove_node(node)
    assert_same_tables(Location.of(tmp_path / "on-gpus"), alone)
