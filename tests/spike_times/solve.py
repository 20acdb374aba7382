"""Writes expected.json: one neuron's spike times under several models, from SciPy's DOP853."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from scipy.integrate import solve_ivp

State = list[float]
DURATION = 80.0
ARRIVALS = [2.0, 5.5, 21.0, 40.25, 43.0]


class Model(NamedTuple):
    """An arrival adds `weight` to the last variable. The first is the voltage."""

    settings: list[str]
    weight: float
    start: State
    drift: Callable[[State], State]
    threshold: Callable[[State], float]
    reset: Callable[[State], State]


MODELS = [
    Model(
        [
            "neuron={model='adlif',tau_mem=10,tau_adapt=30,a=0.5,b=0.3,bias=0.2,reset=-0.1}",
            "synapse={model='alpha',tau=4}",
        ],
        6,
        [0, 0, 0, 0],
        lambda x: [(-x[0] - x[1] + x[2] + 0.2) / 10, (0.5 * x[0] - x[1]) / 30, (x[3] - x[2]) / 4, -x[3] / 4],
        lambda x: x[0] - 1,
        lambda x: [-0.1, x[1] + 0.3, *x[2:]],
    ),
    Model(
        ["neuron={model='alif',tau_adapt=50,b=0.2}", "synapse={model='double-exponential',tau_rise=2,tau_decay=7}"],
        7,
        [0, 0, 0, 0],
        lambda x: [(-x[0] + x[2]) / 20, -x[1] / 50, (x[3] - x[2]) / 2, -x[3] / 7],
        lambda x: x[0] - 1 - x[1],
        lambda x: [0, x[1] + 0.2, *x[2:]],
    ),
    Model(
        ["neuron={model='izhikevich',d=2}", "synapse={model='exponential',tau=5}"],
        20,
        [-70, -14, 0],
        lambda x: [0.04 * x[0] ** 2 + 5 * x[0] + 140 - x[1] + x[2], 0.02 * (0.2 * x[0] - x[1]), -x[2] / 5],
        lambda x: x[0] - 30,
        lambda x: [-65, x[1] + 2, x[2]],
    ),
    Model(
        ["neuron={model='quadratic'}", "synapse={model='conductance',tau=6,reversal=5}"],
        1.5,
        [0, 0],
        lambda x: [(x[0] * (x[0] - 1) + x[1] * (5 - x[0])) / 10, -x[1] / 6],
        lambda x: x[0] - 3,
        lambda x: [0, x[1]],
    ),
]


def spike_times(model: Model) -> list[float]:
    def crossing(_: float, state: State) -> float:
        return model.threshold(state)

    vars(crossing).update(terminal=True, direction=1)
    time, state, spikes = 0.0, model.start, []
    for end in [*ARRIVALS, DURATION]:
        while time < end:
            path = solve_ivp(
                lambda _, x: model.drift(x),
                (time, end),
                state,
                "DOP853",
                events=crossing,
                rtol=1e-13,
                atol=1e-13,
                max_step=0.05,
            )
            time, state = float(path.t[-1]), list(path.y[:, -1])
            if path.status == 1:
                spikes.append(time)
                state = model.reset(state)
        state = [*state[:-1], state[-1] + model.weight]
    return spikes


if __name__ == "__main__":
    cases = [{"settings": model.settings, "weight": model.weight, "spikes": spike_times(model)} for model in MODELS]
    expected = {"duration": DURATION, "arrivals": ARRIVALS, "cases": cases}
    Path(__file__).with_name("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
