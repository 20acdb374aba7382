"""Rate BPTT and CHL beside PyTorch."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .timing import Step, peer_speed, report, snnx_speed

TICKS, DT = 28, 0.25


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


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for sizes in [(64, 64, 152), (256, 512, 256)]:
        for rule, batch in [(rule, batch) for rule in ("bptt", "chl") for batch in (1, 8, 256)]:
            ours = partial(snnx_speed, folder, rate_experiment(folder, rule, sizes, batch))
            report(
                f"rate {rule}, {sum(sizes)} units, batch {batch}",
                ours,
                partial(peer_speed, pytorch_step(rule, sizes, batch), batch),
            )
