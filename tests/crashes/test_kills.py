"""Processes die. Moments are set by what the run has written, so they are the same on a slow machine."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest
from drivers import cluster_of

from sigmavortex.results.stored.run_folder import RunFolder

BLOCKS, INDEX_PARTS = 32, 16


def cases(values, in_ci):
    return [pytest.param(value, marks=[] if value in in_ci else [pytest.mark.all_crashes]) for value in values]


def moment(seed, victim, driver):
    """Of each ten seeds: one as it starts, three while it indexes, five while it evaluates, one as it concludes."""
    draw, place = random.Random(seed), seed % 10
    if place == 0:
        return lambda: driver.processes("raylet") or (victim.out / "run.json").exists()
    if place <= 3:
        parts = draw.randint(1, INDEX_PARTS)
        return lambda: len(victim.index_parts()) >= parts
    blocks = draw.randint(1, BLOCKS - 2) if place <= 8 else BLOCKS
    return lambda: len(victim.blocks()) >= blocks


@pytest.mark.parametrize("seed", cases(range(20), in_ci=[5]))
def test_a_killed_driver_leaves_no_process_and_the_same_command_resumes(victim, seed):
    options = [] if seed < 10 else ["--in-process"]
    driver = victim.start(*options)
    driver.wait_for(moment(seed, victim, driver))
    time.sleep(random.Random(seed).uniform(0, 0.02))
    driver.process.kill()
    driver.end(-signal.SIGKILL)
    assert not list(victim.temporary.glob("sv-*"))
    if victim.blocks() and len(victim.blocks()) < BLOCKS:
        assert "UNFINISHED" in RunFolder(victim.out).warnings[0]
    victim.resume(*options)


def kill(driver, title):
    """With the driver held still, so that the run cannot end first."""
    driver.process.send_signal(signal.SIGSTOP)
    killed = []
    for process in driver.processes(f"ray::{title}"):
        with suppress(psutil.NoSuchProcess):
            process.kill()
            killed.append(process)
    driver.process.send_signal(signal.SIGCONT)
    return killed


@pytest.mark.all_crashes
def test_a_run_outlives_each_kind_of_actor_and_its_workers(victim):
    driver = victim.start()
    # The encoder's actor dies twice: while it loads, and later.
    driver.wait_for(lambda: driver.processes("ray::ModelActor") and kill(driver, "ModelActor"))
    for blocks, title in [(2, "ModelActor"), (8, "ShardActor"), (14, "WorkerActor"), (20, "QueuesActor")]:
        driver.wait_for(lambda: len(victim.blocks()) >= blocks and kill(driver, title))  # noqa: B023
    driver.end()
    victim.check()


@pytest.mark.all_crashes
def test_a_run_outlives_a_node(victim):
    with cluster_of(2) as cluster:
        driver = victim.start("--address", cluster.address)
        driver.wait_for(lambda: len(victim.blocks()) >= 6)
        (node,) = cluster.worker_nodes
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        assert any("Actor" in child.cmdline()[0] for child in raylet.children())
        cluster.remove_node(node, allow_graceful=False)
        assert len(victim.blocks()) < BLOCKS
        driver.end()
    victim.check()


@pytest.mark.all_crashes
@pytest.mark.parametrize(
    ("sent", "options", "blocks"),
    [(signal.SIGINT, [], 4), (signal.SIGINT, [], 0), (signal.SIGINT, ["--in-process"], 4), (signal.SIGTERM, [], 4)],
    ids=["ctrl-c", "ctrl-c as Ray starts", "ctrl-c in process", "sigterm"],
)
def test_an_interrupted_run_tidies_up_and_says_how_to_resume(victim, sent, options, blocks):
    # A shell ignores SIGINT in what it runs in the background, and children inherit that.
    driver = victim.start(*options, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    driver.wait_for(lambda: len(victim.blocks()) >= blocks if blocks else driver.processes("raylet"))
    # A terminal signals the whole group, a scheduler only the process.
    (os.killpg if sent == signal.SIGINT else os.kill)(driver.process.pid, sent)
    driver.end(130)
    assert "same command to resume" in driver.output
    assert not list(victim.temporary.glob("sv-*"))
    victim.resume("--in-process")
