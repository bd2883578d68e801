"""Whole commands on 15-Scenes, each from an empty store, timed from outside."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers.pairs import Comparison
from hbow.flows.runtime.prefect_server import prefect_server
from hbow.tasks.config import presets

TRIALS = "10"
HBOW = Path(sys.executable).with_name("hbow")


def _timed(command: list[object], **variables: str) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, done.stdout


def _script(name: str, data: str) -> tuple[float, float]:
    took, printed = _timed([sys.executable, "-m", f"benchmarks.peers.{name}", data, TRIALS])
    return took, float(printed)


def _hbow(data: str, preset: str, workers: int, **variables: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [HBOW, "run", data, "--preset", preset]
        command += ["--train-per-class", 100, "--trials", TRIALS, "--workers", workers]
        command += ["--store", f"{folder}/store", "--out", folder, "--device", "cpu"]
        took, _ = _timed(command, **variables)
        return took, json.loads(Path(folder, "results.json").read_text())["accuracy"]["mean"]


def _warm(api_url: str) -> None:
    """A new server is slow to answer its first flow, which would count against one side."""
    with tempfile.TemporaryDirectory() as folder:
        command = [HBOW, "demo", "--store", f"{folder}/s", "--out", folder]
        _timed(command, PREFECT_API_URL=api_url)


def whole_job(data: str, rounds: int) -> Iterator[Comparison]:
    cores, runs = os.cpu_count() or 1, defaultdict(list)
    for number in range(rounds):
        with prefect_server() as server:
            server.wait()
            _warm(server.api_url)
            for name, workers in [("up", cores), ("one", 1)][:: (-1) ** number]:
                runs[name].append(_hbow(data, "fast", workers, PREFECT_API_URL=server.api_url))
        runs["direct"].append(_script("direct", data))
        runs["usual"].append(_script("usual_script", data))
        runs["cold"].append(_hbow(data, presets.DEFAULT, cores))
        print({name: own[-1] for name, own in runs.items()}, file=sys.stderr)
    times = {name: [took for took, _ in own] for name, own in runs.items()}
    scored = {name: statistics.mean(score for _, score in own) for name, own in runs.items()}
    assert abs(scored["up"] - scored["direct"]) < 0.001
    usual = f"The usual script ({scored['usual']:.1%})"
    work = f"The whole job, default preset ({scored['cold']:.1%}), starting its own server"
    yield Comparison(work, usual, times["cold"], times["usual"])
    work = f"The whole job, `fast` ({scored['up']:.1%}), with a Prefect server up"
    yield Comparison(work, usual, times["up"], times["usual"])
    yield Comparison(
        "The same", "The same stages on threads, in memory", times["up"], times["direct"]
    )
    yield Comparison("The same", f"One worker in place of {cores}", times["up"], times["one"])
