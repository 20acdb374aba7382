"""What the benchmarks share: running snnx, timing a peer, and generated speech."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

CHANNELS, CLASSES, DURATION = 700, 20, 1000
Step = Callable[[], None]


def snnx(*arguments: str | Path) -> float:
    """Gives the seconds that the command took."""
    started = time.perf_counter()
    done = subprocess.run([sys.argv[1], *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - started


def train(folder: Path, experiment: str, *settings: str, threads: int = 1) -> Path:
    """Gives the run's folder."""
    (folder / "x.toml").write_text(experiment)
    out = Path(tempfile.mkdtemp(dir=folder))
    snnx("run", folder / "x.toml", f"--threads={threads}", "--out", out, *(f"--set={own}" for own in settings))
    return next((out / "runs").iterdir())


def epochs(run: Path) -> list[dict[str, Any]]:
    return list(json.loads((run / "run.json").read_text())["progress"]["train"])


def speed(run: Path) -> float:
    """Training samples a second in the last epoch."""
    last = epochs(run)[-1]
    return float(last["samples"] / last["seconds"])


def snnx_speed(folder: Path, experiment: str, *settings: str) -> float:
    return speed(train(folder, experiment, *settings))


def peer_speed(step: Step, batch: int) -> float:
    """Samples a second in the fastest of several updates, after one to warm up."""
    step()
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds) < 1:
        started = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - started)
    return batch / min(seconds)


def report(name: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    """The round with the median ratio of three."""
    own, other = sorted(((ours(), theirs()) for _ in range(3)), key=lambda speeds: speeds[0] / speeds[1])[1]
    print(f"{name:58} snnx {own:8.0f}/s   peer {other:8.1f}/s   ratio {own / other:5.1f}", flush=True)


def write_speech(path: Path, samples: int, length: float = 1) -> None:
    """8,000 spikes in the first 700 ms, as in spoken digits, or `length` times both."""
    random, count = np.random.default_rng(0), round(8000 * length)
    with h5py.File(path, "w") as file:
        times = file.create_dataset("spikes/times", (samples,), h5py.vlen_dtype(np.float32))
        units = file.create_dataset("spikes/units", (samples,), h5py.vlen_dtype(np.uint16))
        for index in range(samples):
            times[index], units[index] = np.sort(random.uniform(0, 0.7 * length, count)), random.integers(0, CHANNELS, count)
        file["labels"] = np.arange(samples) % CLASSES
