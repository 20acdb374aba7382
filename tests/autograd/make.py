"""Writes expected.json: BPTT's loss and gradients on a small recurrent network, from PyTorch's autograd.

A delay is a blend of its own step and the next, with the next one's share at 0, so that autograd differentiates it.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

DT, STEPS, INPUTS, HIDDEN, OUTPUTS = 0.5, 60, 3, 4, 2
SAMPLES = [(0, [[1.0, 0], [4.5, 1], [9.0, 0], [15.0, 2]]), (1, [[2.0, 1], [3.0, 2], [12.0, 2], [13.5, 0]])]
SHAPES = {"feed": (INPUTS, HIDDEN), "loop": (HIDDEN, HIDDEN), "read": (HIDDEN, OUTPUTS)}
GAIN, WIDTH, HEIGHT = 0.7, 0.4, 0.8


class Case(NamedTuple):
    surrogate: str
    readout: str
    detach_reset: bool
    refractory: float
    adaptation: float


CASES = [
    Case("triangle", "exp-weighted", True, 0, 0),
    Case("fast-sigmoid", "max", False, 0, 0.3),
    Case("arctan", "count", True, 1.5, 0.3),
    Case("triangle", "first-spike", False, 1, 0),
]


def spike(level: Tensor, kind: str) -> Tensor:
    u = (level / WIDTH).abs().detach()
    slope = HEIGHT * {"triangle": (1 - u).clamp(min=0), "fast-sigmoid": (1 + u) ** -2, "arctan": 1 / (1 + u * u)}[kind]
    return (level >= 0).double() + slope * (level - level.detach())


def step_matrix(tau_mem: Tensor, tau: Tensor, decay: float, free: float) -> Tensor:
    """For the state (V, I, A, integral) of each neuron."""
    drift = torch.zeros(len(tau), 4, 4)
    drift[:, 0, 0], drift[:, 0, 1], drift[:, 1, 1], drift[:, 2, 2] = -free / tau_mem, free / tau_mem, -1 / tau, -1 / 20
    drift[:, 3, 0], drift[:, 3, 3] = 1 / (DT * STEPS), decay / (DT * STEPS)
    return torch.matrix_exp(drift * DT)


def send(spikes: Tensor, stamp: int, own: dict[str, Tensor], drives: list[Tensor]) -> None:
    steps = (own["delay"] / DT).round().detach()
    share = (own["delay"] - own["delay"].detach()) / DT
    for later in range(STEPS - stamp):
        weights = own["weight"] * ((steps == later) * (1 - share) + (steps + 1 == later) * share)
        drives[stamp + later] = drives[stamp + later] + spikes @ weights


def trial_loss(case: Case, values: dict[str, dict[str, Tensor]], label: int, inputs: list[list[float]]) -> Tensor:
    sizes, decay = {"hidden": HIDDEN, "output": OUTPUTS}, float(case.readout == "exp-weighted")
    drives = {name: [torch.zeros(size)] * STEPS for name, size in sizes.items()}
    states = {name: torch.zeros(size, 4) for name, size in sizes.items()}
    waits = {name: torch.zeros(size) for name, size in sizes.items()}
    for time, channel in inputs:
        send(torch.eye(INPUTS)[int(channel)], round(time / DT), values["feed"], drives["hidden"])
    voltages, fired = [torch.zeros(OUTPUTS)], []
    for step in range(STEPS):
        for name, own in ((name, values[name]) for name in sizes):
            free, start = waits[name] == 0, states[name] + drives[name][step][:, None] * torch.eye(4)[1]
            ends = [
                step_matrix(own["neuron.tau_mem"], own["synapse.tau"], decay, k) @ start[:, :, None] for k in (1, 0)
            ]
            v, current, rise, integral = torch.where(free[:, None, None], ends[0], ends[1])[:, :, 0].unbind(1)
            if name == "hidden" or case.readout in ("count", "first-spike"):
                spikes = spike(v - own.get("neuron.threshold", 1.0) - rise, case.surrogate) * free
                v = v * (1 - (spikes.detach() if case.detach_reset else spikes))
                rise = rise + case.adaptation * spikes
                waits[name] = torch.where(spikes > 0.5, case.refractory / DT, (waits[name] - 1).clamp(min=0))
            states[name] = torch.stack([v, current, rise, integral], 1)
            if name == "hidden":
                send(spikes, step + 1, values["loop"], drives["hidden"])
                send(spikes, step + 1, values["read"], drives["output"])
        voltages.append(v)
        fired.append(spikes)
    score = {
        "exp-weighted": lambda: integral / torch.e,
        "max": lambda: torch.stack(voltages).max(0).values,
        "count": lambda: torch.stack(fired).sum(0),
        "first-spike": lambda: -DT * (1 - torch.stack(fired[:-1])).cumprod(0).sum(0),
    }[case.readout]
    return -torch.log_softmax(GAIN * score(), 0)[label]  # type: ignore[no-untyped-call, unused-ignore]


def solve(case: Case) -> dict[str, Any]:
    values = {
        name: {"weight": (torch.rand(shape) - 0.15) * scale, "delay": torch.randint(0, 7, shape) * DT}
        for (name, shape), scale in zip(SHAPES.items(), (7, 0.8, 3))
    }
    for name, size in (("hidden", HIDDEN), ("output", OUTPUTS)):
        values[name] = {"neuron.tau_mem": 8 + 4 * torch.rand(size), "synapse.tau": 4 + 2 * torch.rand(size)}
    values["hidden"]["neuron.threshold"] = 0.9 + 0.2 * torch.rand(HIDDEN)
    tensors = [(owner, kind, tensor.requires_grad_()) for owner, own in values.items() for kind, tensor in own.items()]
    loss = torch.stack([trial_loss(case, values, label, inputs) for label, inputs in SAMPLES]).mean()
    gradients = torch.autograd.grad(loss, [tensor for _, _, tensor in tensors])

    neuron = f"model='alif',tau_adapt=20,b={case.adaptation},refractory={case.refractory}"
    output = neuron if case.readout in ("count", "first-spike") else "model='li'"
    surrogate = f"kind='{case.surrogate}',width={WIDTH},height={HEIGHT},detach_reset={str(case.detach_reset).lower()}"
    settings = [
        "dataset.train=[" + ",".join(f"{{label={label},spikes={inputs}}}" for label, inputs in SAMPLES) + "]",
        f"simulation={{duration={DT * STEPS},dt={DT}}}",
        f"population={{hidden={{size={HIDDEN},neuron={{{neuron}}}}},output.neuron={{{output}}}}}",
        f"loss={{readout='{case.readout}',gain={GAIN}}}",
        f"train={{rule='bptt',surrogate={{{surrogate}}}}}",
    ]
    table = {name: "projection" if name in SHAPES else "population" for name in values}
    settings += [f"{table[owner]}.{owner}.learn={list(own)}" for owner, own in values.items()]
    settings += [f"{table[owner]}.{owner}.{kind}={tensor.tolist()}" for owner, kind, tensor in tensors]
    found = [[owner, kind, gradient.flatten().tolist()] for (owner, kind, _), gradient in zip(tensors, gradients)]
    return {"settings": settings, "loss": loss.item(), "gradients": found}


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    Path(__file__).with_name("expected.json").write_text(
        "[\n" + ",\n".join(json.dumps(solve(case)) for case in CASES) + "\n]\n"
    )
