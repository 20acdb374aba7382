"""Times snnx's BPTT and CHL beside snnTorch and PyTorch, on one thread and on generated data.

pip install torch snntorch h5py && python benchmarks/peers.py target/release/snnx
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import snntorch
import torch
from torch import Tensor

CHANNELS, CLASSES, STEPS, TICKS, DT = 700, 20, 1000, 28, 0.25
Step = Callable[[], None]


def snnx_speed(folder: Path, experiment: str) -> float:
    """Samples a second in the last epoch."""
    (folder / "x.toml").write_text(experiment)
    command = [sys.argv[1], "run", str(folder / "x.toml"), "--threads", "1", "--out", tempfile.mkdtemp(dir=folder)]
    return float(
        re.findall(r"(\d+) samples/s", subprocess.run(command, capture_output=True, text=True, check=True).stderr)[-1]
    )


def torch_speed(step: Step, batch: int) -> float:
    """Samples a second in the fastest of several updates, after one to warm up."""
    step()
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds) < 1:
        started = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - started)
    return batch / min(seconds)


def write_speech(path: Path, samples: int) -> None:
    """8,000 spikes in the first 700 ms, as in spoken digits."""
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        times = file.create_dataset("spikes/times", (samples,), h5py.vlen_dtype(np.float32))
        units = file.create_dataset("spikes/units", (samples,), h5py.vlen_dtype(np.uint16))
        for index in range(samples):
            times[index], units[index] = random.uniform(0, 0.7, 8000), random.integers(0, CHANNELS, 8000)
        file["labels"] = np.arange(samples) % CLASSES


def spiking_experiment(widths: list[int], recurrent: bool, batch: int) -> str:
    names = ["input", *(f"h{k}" for k in range(len(widths))), "output"]
    text = f"""dataset = {{ kind = "files", train = "speech.h5" }}
        simulation = {{ duration = {STEPS}, dt = 1 }}
        loss = {{ kind = "cross-entropy", readout = "mean" }}
        train = {{ rule = "bptt", epochs = 2, batch_size = {batch} }}
        optimizer.weight.rate = 1e-9
        population.output = {{ neuron.model = "li", synapse.model = "exponential" }}
        """
    for name, width in zip(names[1:], widths):
        text += f'population.{name} = {{ size = {width}, neuron.model = "lif", synapse.model = "exponential" }}\n'
    links = [(a, b, mean) for a, b, mean in zip(names, names[1:], [0.02, *(7 / width for width in widths)])]
    for source, target, mean in links + [("h0", "h0", 0.0)] * recurrent:
        text += f'projection.{source}-{target} = {{ from = "{source}", to = "{target}", weight = {{ mean = {mean}, sd = 0.01 }} }}\n'
    return text


def snntorch_step(widths: list[int], recurrent: bool, batch: int) -> Step:
    """Feedforward weights act on all steps at once, and the input is binned beforehand."""
    spikes, labels = (
        (torch.rand(STEPS, batch, CHANNELS) < 8000 / STEPS / CHANNELS).float(),
        torch.arange(batch) % CLASSES,
    )
    links = [torch.nn.Linear(a, b, bias=False) for a, b in zip([CHANNELS, *widths], [*widths, CLASSES])]
    cell = partial(snntorch.RSynaptic, linear_features=widths[0]) if recurrent else snntorch.Synaptic
    cells = [cell(alpha=0.82, beta=0.95, reset_mechanism="zero") for _ in widths]
    cells.append(snntorch.Synaptic(alpha=0.82, beta=0.95, reset_mechanism="none"))
    optimizer = torch.optim.Adam(torch.nn.ModuleList(links + cells).parameters(), 1e-9)

    def step() -> None:
        signal = spikes
        for link, neurons in zip(links, cells):
            neurons.reset_mem()
            signal = torch.stack([neurons(drive)[-1 if neurons is cells[-1] else 0] for drive in link(signal)])
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(signal.mean(0), labels))
        optimizer.step()

    return step


def rate_experiment(folder: Path, rule: str, sizes: tuple[int, int, int], batch: int) -> str:
    """Inputs, hidden units that feed each other, and outputs that feed back. Phases take all their ticks."""
    heads = [f"input.{k}" for k in range(sizes[0])] + [f"output.{k}" for k in range(sizes[2])]
    rows = np.random.default_rng(0).random((max(64, 2 * batch), len(heads))) < 0.2
    np.savetxt(folder / "patterns.csv", rows, "%d", ",", header=",".join(heads), comments="")
    weight, settled = f"weight = {{ mean = 0, sd = {sizes[1] ** -0.5} }}", "" if rule == "bptt" else ", settled = 0"
    return f"""dataset = {{ kind = "files", train = "patterns.csv" }}
        simulation = {{ duration = {TICKS * DT}, dt = {DT} }}
        population = {{ hidden = {{ size = {sizes[1]}, neuron.model = "logistic" }}, output.neuron.model = "logistic" }}
        projection.feed = {{ from = "input", to = "hidden", {weight} }}
        projection.loop = {{ from = "hidden", to = "hidden", {weight} }}
        projection.read = {{ from = "hidden", to = "output", {weight}, symmetric = true }}
        loss.kind = "binary-cross-entropy"
        train = {{ rule = "{rule}", epochs = 3, batch_size = {batch}{settled} }}
        optimizer.weight = {{ kind = "sgd", rate = 1e-9 }}
        """


def pytorch_step(rule: str, sizes: tuple[int, int, int], batch: int) -> Step:
    """What does not change during a phase is computed once, as snnx does."""
    inputs, targets = ((torch.rand(batch, size) < 0.2).float() for size in sizes[::2])
    shapes = [sizes[:2], (sizes[1], sizes[1]), sizes[1:]]
    feed, loop, read = weights = [
        (torch.randn(shape) * sizes[1] ** -0.5).requires_grad_(rule == "bptt") for shape in shapes
    ]
    optimizer = torch.optim.SGD(weights, 1e-9)

    def run(clamped: bool) -> tuple[Tensor, Tensor, list[Tensor]]:
        base = inputs @ feed + (targets @ read.T if clamped else 0)
        net, out, nets = torch.zeros(batch, sizes[1]), torch.zeros(batch, sizes[2]), []
        for _ in range(TICKS):
            hidden = net.sigmoid()
            drive = torch.addmm(base, hidden, loop)
            if not clamped:
                drive, out = torch.addmm(drive, out.sigmoid(), read.T), torch.lerp(out, hidden @ read, DT)
            net = torch.lerp(net, drive, DT)
            nets.append(out)
        return net.sigmoid(), targets if clamped else out.sigmoid(), nets

    def bptt() -> None:
        last = torch.stack(run(False)[2][-round(1 / DT) :])
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.binary_cross_entropy_with_logits(last, targets.expand_as(last)))
        optimizer.step()

    def chl() -> None:
        for sign, (hidden, outputs, _) in [(-1e-9, run(False)), (1e-9, run(True))]:
            for weight, sender, receiver in zip(weights, (inputs, hidden, hidden), (hidden, hidden, outputs)):
                weight.addmm_(sender.T, receiver, alpha=sign)

    return bptt if rule == "bptt" else chl


def report(name: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    """The round with the median ratio of three."""
    own, other = sorted(((ours(), theirs()) for _ in range(3)), key=lambda speeds: speeds[0] / speeds[1])[1]
    print(f"{name:44} snnx {own:8.0f}/s   peer {other:8.1f}/s   ratio {own / other:5.1f}", flush=True)


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for sizes in [(64, 64, 152), (256, 512, 256)]:
        for rule, batch in [(rule, batch) for rule in ("bptt", "chl") for batch in (1, 8, 256)]:
            ours = partial(snnx_speed, folder, rate_experiment(folder, rule, sizes, batch))
            report(
                f"rate {rule}, {sum(sizes)} units, batch {batch}",
                ours,
                partial(torch_speed, pytorch_step(rule, sizes, batch), batch),
            )
    write_speech(folder / "speech.h5", 256)
    for widths, recurrent in [([128], True), ([256, 256], False)]:
        ours = partial(snnx_speed, folder, spiking_experiment(widths, recurrent, 64))
        name = f"spiking bptt, {widths}{' recurrent' * recurrent}, batch 64"
        report(name, ours, partial(torch_speed, snntorch_step(widths, recurrent, 64), 64))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
