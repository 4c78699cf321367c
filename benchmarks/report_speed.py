"""Time the summary, the report and a diff on a synthetic run of a million rows.

    python benchmarks/report_speed.py [--questions 1000] [--points 81]

The run has four data sets, three variants, three plain systems and a σ-sweep, with a Parquet part for each.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

DATASETS = ("hotpotqa", "2wiki", "musique", "nq")
VARIANTS = ("original", "gold_removed", "foreign")


def make_run(folder: str, questions: int, points: int) -> int:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from results.synthetic_run import config, gate_tables, random_run, sweep

    configs = [config("naive"), config("paper", skill=0.2), config("calibrated", skill=0.8)]
    configs += sweep("sigma_rag", "sigma.n", [round(8 * point / points, 3) for point in range(points)])
    tables = gate_tables("paper", DATASETS, VARIANTS, min(questions, 1000))
    random_run(folder, configs, DATASETS, VARIANTS, questions, **tables)
    return len(configs) * len(DATASETS) * len(VARIANTS) * questions


def timed(step: str, folder: str) -> str:
    """Imports included, in a process of its own so that the peak memory is this step's."""
    start = time.perf_counter()
    from sigmavortex.results.stored.run_folder import RunFolder

    run = RunFolder(folder)
    if step == "summary":
        from sigmavortex.results.summary import write_summary

        write_summary(run)
    elif step == "diff":
        from sigmavortex.results.diff.page import write_diff
        from sigmavortex.results.diff.questions import Diff

        write_diff(Diff(run, "naive", "calibrated"))
    else:
        from sigmavortex.results.report import write_report

        write_report([run], run.location)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    return f"{step}: {time.perf_counter() - start:.1f} s ({time.process_time():.1f} s of CPU), peak {peak:,.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=1000, help="per data set and variant")
    parser.add_argument("--points", type=int, default=81, help="of the sweep")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        print(f"{pool.submit(make_run, folder, options.questions, options.points).result():,} rows")
        for step in ("summary", "report", "diff"):
            print(pool.submit(timed, step, folder).result())


if __name__ == "__main__":
    main()
