"""EventProp and spiking BPTT beside snnTorch, which has no delays, and SpikingJelly with DCLS, which learns them."""

from functools import partial
from pathlib import Path

import snntorch
import torch
from DCLS.construct.modules import Dcls1d
from spikingjelly.activation_based import functional, neuron
from torch import Tensor

from .timing import CHANNELS, CLASSES, DURATION, Step, peer_speed, report, snnx_speed, write_speech

BATCH = 64


def experiment(widths: list[int], recurrent: bool, delay: int = 0) -> str:
    names = ["input", *(f"h{k}" for k in range(len(widths))), "output"]
    text = f"""dataset = {{ kind = "files", train = "speech.h5" }}
        simulation = {{ duration = {DURATION}, dt = 1 }}
        loss = {{ kind = "cross-entropy", readout = "mean" }}
        train = {{ epochs = 2, batch_size = {BATCH} }}
        optimizer = {{ weight.rate = 1e-9, delay.rate = 1e-9 }}
        population.output = {{ neuron.model = "li", synapse.model = "exponential" }}
        """
    for name, width in zip(names[1:], widths):
        text += f'population.{name} = {{ size = {width}, neuron.model = "lif", synapse.model = "exponential" }}\n'
    links = list(zip(names, names[1:], [0.03, *(7 / width for width in widths)]))
    for source, target, mean in links + [("h0", "h0", 0.0)] * recurrent:
        text += f'[projection.{source}-{target}]\nfrom = "{source}"\nto = "{target}"\n'
        text += f"weight = {{ mean = {mean}, sd = 0.01 }}\n"
        text += f'delay = {{ min = 0, max = {delay} }}\nlearn = ["weight", "delay"]\n' * (delay > 0)
    return text


def binned(steps: int, batch: int, channels: int) -> Tensor:
    return torch.poisson(torch.full((steps, batch, channels), 8000 / steps / channels))


def descend(optimizer: torch.optim.Optimizer, voltages: Tensor) -> None:
    optimizer.zero_grad()
    labels = torch.arange(voltages.shape[1]) % CLASSES
    torch.autograd.backward(torch.nn.functional.cross_entropy(voltages.mean(0), labels))
    optimizer.step()


def snntorch_step(widths: list[int], recurrent: bool) -> Step:
    """Feedforward weights act on all steps at once, and the input is binned beforehand."""
    spikes = binned(DURATION, BATCH, CHANNELS)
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
        descend(optimizer, signal)

    return step


def dcls_step(widths: list[int], delay: int, dt: int, pool: int, batch: int) -> Step:
    """Each synapse is a Gaussian in a convolution over time, as in Hammouamri, Khalfaoui-Hassani and Masquelier (2024)."""
    spikes, size = binned(DURATION // dt, batch, CHANNELS // pool), delay // dt + 1
    links = [
        Dcls1d(a, b, kernel_count=1, dilated_kernel_size=size, bias=False, version="gauss")
        for a, b in zip([CHANNELS // pool, *widths], [*widths, CLASSES])
    ]
    thresholds = [1.0] * len(widths) + [1e9]
    cells = [neuron.LIFNode(tau=20 / dt, v_threshold=own, step_mode="m", store_v_seq=own > 1) for own in thresholds]
    network = torch.nn.ModuleList(links + cells)
    optimizer = torch.optim.Adam(network.parameters(), 1e-9)

    def step() -> None:
        signal = spikes
        functional.reset_net(network)
        for link, neurons in zip(links, cells):
            signal = neurons(link(torch.nn.functional.pad(signal.permute(1, 2, 0), (size - 1, 0))).permute(2, 0, 1))
        descend(optimizer, cells[-1].v_seq)

    return step


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    write_speech(folder / "speech.h5", 256)
    for widths, recurrent in [([128], True), ([256, 256], False)]:
        theirs = partial(peer_speed, snntorch_step(widths, recurrent), BATCH)
        for rule in ("eventprop", "bptt"):
            ours = partial(snnx_speed, folder, experiment(widths, recurrent), f"train.rule={rule}")
            report(f"{rule}, {widths}{' recurrent' * recurrent}, beside snnTorch", ours, theirs)
    # The coarse steps and pooled channels are those that DCLS is published with. Fine ones need a smaller batch.
    for dt, pool, batch in [(10, 5, BATCH), (1, 1, 4)]:
        settings = [f"simulation.dt={dt}", f"dataset.pool={pool}"]
        ours = partial(snnx_speed, folder, experiment([256, 256], False, 250), *settings)
        theirs = partial(peer_speed, dcls_step([256, 256], 250, dt, pool, batch), batch)
        report(f"eventprop, [256, 256] with delays, dt {dt}, beside DCLS", ours, theirs)
