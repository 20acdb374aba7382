"""A sweep through a real Slurm ends as `snnx run` does: cluster.sh python sweep.py SNNX. Needs pandas and pyarrow."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

EXPERIMENT = (Path(__file__).parents[2] / "experiments" / "yin-yang.toml").read_text()
SWEEP = """
[sweep]
seed = [1, 2, 3, 4]
"population.hidden.size" = [20, 25, 30]

[variant."it's \\"$HOME\\""]
train.epochs = 30

[slurm]
cpus = 2
time = "10:00"
"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 200
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{run('squeue')}"
        time.sleep(0.02)


def wait_for_file(folder: Path, pattern: str) -> None:
    wait_until(pattern, lambda: list(folder.glob(pattern)) or not run("squeue", "--noheader"))


def main(snnx: Path, folder: Path) -> None:
    folder.mkdir()
    file, queued, direct = folder / "a $weep.toml", folder / "queued", folder / "direct"
    file.write_text(EXPERIMENT + SWEEP)
    run(snnx, "run", file, "--out", direct)
    array = run(snnx, "submit", file, "--out", queued).splitlines()[1].split()[0]
    file.write_text("edited after it was submitted")

    # The first two tasks begin with these. One is requeued as under pre-emption, and one told that its time is up.
    for seed, stop in [(1, ["scontrol", "requeue"]), (2, ["scancel", "--batch", "--signal=USR1"])]:
        wait_for_file(queued, f"runs/*size20-seed{seed}-*/last.safetensors")
        run(*stop, f"{array}_{3 * (seed - 1)}")
    wait_until("the queue to empty", lambda: not run("squeue", "--noheader"))

    logs = [log.read_text() for log in queued.glob("slurm/1/final-*.log")]
    assert len(logs) == 5 and all("using 2 threads" in log for log in logs), logs
    assert sum(log.count("using 2 threads") for log in logs) == 7 and "goes on after epoch" in "".join(logs), logs
    found, expected = (pd.read_parquet(out / "summary.parquet") for out in (queued, direct))
    timings = ["train_seconds", "peak_memory"]
    assert len(found) == 12 and found.drop(columns=timings).equals(expected.drop(columns=timings))
    for checkpoint in direct.glob("runs/*/*.safetensors"):
        assert checkpoint.read_bytes() == (queued / checkpoint.relative_to(direct)).read_bytes(), checkpoint
    assert (queued / "report.html").exists()
    print("12 runs went through Slurm, with two tasks requeued, and match `snnx run`")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch) / "it's \"$HOME\" %j")
