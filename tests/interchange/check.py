"""Other programs read what snnx writes: python check.py SNNX [--snntorch].

Needs nir, pandas, pyarrow, polars, safetensors and jsonschema, and for the flag snntorch and nirtorch.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import jsonschema
import nir
import numpy as np
import pandas as pd
import polars as pl
from safetensors.numpy import load_file

REPOSITORY = Path(__file__).parents[2]
SAMPLES = 500
NETWORK = """
dataset.kind = "yin-yang"
simulation.duration = 50
population.hidden = { size = 30, neuron.model = "lif", synapse = { model = "exponential", tau = 10 } }
population.output = { neuron.model = "li", synapse = { model = "exponential", tau = 10 } }
projection.feed = { from = "input", to = "hidden" }
projection.read = { from = "hidden", to = "output" }
loss = { kind = "cross-entropy", readout = "max" }
train.epochs = 25
"""
RECURRENT = """
simulation.dt = 0.25
projection.loop = { from = "hidden", to = "hidden", delay = { min = 0, max = 3 }, learn = ["weight", "delay"] }
projection.feed.learn = ["weight", "delay"]
projection.read = { delay_kind = "dendritic", delay = [0, 1, 2] }
population.hidden = { learn = ["neuron.tau_mem"], neuron = { bias = 0.2, reset = -0.1 } }
"""
FIRING = """
population.output.neuron.model = "lif"
loss.readout = "first-spike"
"""


def snnx(*arguments: str | Path) -> str:
    return subprocess.run([sys.argv[1], *arguments], check=True, capture_output=True, text=True).stdout


def train_and_export(folder: Path, variant: str, *options: str) -> tuple[Any, Any]:
    """The graph, and snnx's own predictions."""
    folder.mkdir()
    (folder / "x.toml").write_text(f"{NETWORK}[variant.own]\n{variant}")
    snnx("run", folder / "x.toml", "--out", folder)
    snnx("export", folder, "--nir", folder / "x.nir", *options)
    predictions = pd.read_parquet(next(folder.glob("runs/*/predictions.parquet")))
    return nir.read(folder / "x.nir"), predictions["prediction"].to_numpy()[:SAMPLES]


def counts(events: Any, dt: float, steps: int) -> Any:
    """By step, sample and channel."""
    grid = np.zeros((steps, SAMPLES, 4))
    np.add.at(grid, (np.floor(events["time"] / 1000 / dt + 0.5).astype(int), events["sample"], events["channel"]), 1)
    return grid


def simulate(graph: Any, events: Any, dt: float) -> Any:
    """The output with the highest peak, by NIR's equations with spikes as impulses, solved exactly over each step."""
    steps = round(float(graph.metadata["duration"]) / dt)
    sources = {name: [a for a, b in graph.edges if b == name] for name in graph.nodes}
    cells = {name: node for name, node in graph.nodes.items() if isinstance(node, (nir.CubaLIF, nir.CubaLI))}
    sent = {name: np.zeros((steps + 1, SAMPLES, len(cell.r))) for name, cell in cells.items()}
    sent["input"] = counts(events, dt, steps)
    states = {name: np.zeros((2, SAMPLES, len(cell.r))) for name, cell in cells.items()}

    def signal(name: str, step: int) -> Any:
        node = graph.nodes[name]
        if isinstance(node, nir.Linear):
            return signal(sources[name][0], step) @ node.weight.T
        if isinstance(node, nir.Delay):
            lags = np.round(node.delay / dt).astype(int)
            return sum((lags == lag) * (lag <= step) * signal(sources[name][0], max(step - lag, 0)) for lag in set(lags))
        return sent[name][step]

    peaks = np.zeros_like(states[sources["output"][0]][1])
    for step in range(steps):
        for name, cell in cells.items():
            current, voltage = states[name]
            current += cell.w_in / cell.tau_syn * sum(signal(source, step) for source in sources[name])
            slow, fast = np.exp(-dt / cell.tau_mem.astype(float)), np.exp(-dt / cell.tau_syn.astype(float))
            gain = cell.r * cell.tau_syn / (cell.tau_mem - cell.tau_syn) * (slow - fast)
            voltage[:] = cell.v_leak + (voltage - cell.v_leak) * slow + gain * current
            current *= fast
            if isinstance(cell, nir.CubaLIF):
                sent[name][step + 1] = fired = voltage >= cell.v_threshold
                voltage[:] = np.where(fired, cell.v_reset, voltage)
        peaks = np.maximum(peaks, states[sources["output"][0]][1])
    return peaks.argmax(1)


def in_snntorch(graph: Any, events: Any) -> Any:
    """The output that fires first, or of several in one step the one that was furthest past its threshold."""
    import torch
    from snntorch.import_nir import import_from_nir

    dt, network, state = float(graph.metadata["dt"]), import_from_nir(graph), None
    first = np.full((SAMPLES, 3), np.inf)
    with torch.no_grad():
        for step, spikes in enumerate(counts(events, dt, round(float(graph.metadata["duration"]) / dt))):
            fired, state = network(torch.tensor(spikes, dtype=torch.float32), state)
            first = np.minimum(first, np.where(np.asarray(fired) > 0, step, np.inf))
    return first.argmin(1)


def agree(what: str, found: Any, expected: Any) -> None:
    share = float(np.mean(found == expected))
    print(f"{what}: the same class for {share:.1%} of {SAMPLES} samples")
    assert share >= 0.98 and len(set(expected)) >= 3


def main(folder: Path) -> None:
    snnx("data", "convert", "yin-yang", folder / "test.parquet", "--split", "test")
    events = pd.read_parquet(folder / "test.parquet").query(f"sample < {SAMPLES}")
    graph, expected = train_and_export(folder / "recurrent", RECURRENT)
    agree("recurrent, with delays, in NumPy", simulate(graph, events, 0.25e-3), expected)
    graph, expected = train_and_export(folder / "exact", "")
    agree("from the exact clock, in NumPy", simulate(graph, events, 0.02e-3), expected)
    graph, expected = train_and_export(folder / "firing", FIRING, "--pulse", "0.1")
    if "--snntorch" in sys.argv:
        agree("without delays, in snnTorch", in_snntorch(graph, events), expected)

    for table in folder.rglob("*.parquet"):
        assert pd.read_parquet(table).shape == pl.read_parquet(table).shape != (0, 0), table
    for checkpoint in folder.rglob("*.safetensors"):
        assert load_file(checkpoint)["feed.weight"].shape == (4, 30), checkpoint
    validator = jsonschema.Draft7Validator(json.loads(snnx("schema")))
    for file in [*REPOSITORY.glob("experiments/*.toml"), *folder.rglob("*.toml")]:
        validator.validate(tomllib.loads(file.read_text()))
    assert not validator.is_valid({"projection": {"feed": {"delay": {"maximum": 3}}}})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
