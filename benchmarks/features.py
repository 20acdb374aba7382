"""What each feature costs, as a multiple of the time of one recurrent network. snnx scales the weights, so all fire alike."""

import time
from pathlib import Path

from .timing import epochs, snnx, speed, train, write_speech

BASE = """dataset = { kind = "files", train = "speech.h5" }
    simulation = { duration = 1000, dt = 1 }
    population.hidden = { size = 128, neuron.model = "lif", synapse.model = "exponential" }
    population.output = { neuron.model = "li", synapse.model = "exponential" }
    projection.feed = { from = "input", to = "hidden", learn = ["weight", "delay"] }
    projection.loop = { from = "hidden", to = "hidden", delay = { min = 0, max = 20 }, learn = ["weight", "delay"] }
    projection.read = { from = "hidden", to = "output" }
    loss = { kind = "cross-entropy", readout = "exp-weighted" }
    train = { epochs = 2, batch_size = 32 }
    optimizer = { weight.rate = 1e-9, delay.rate = 1e-9, model.rate = 1e-9 }
    """
FEW, FIRING = "dataset.train=few.h5", "population.output.neuron.model=lif"
FEATURES = {
    **{f"{size} neurons": [f"population.hidden.size={size}"] for size in (5, 32, 512)},
    "2,048 neurons": ["population.hidden.size=2048", FEW],
    "no loop": ["projection.loop=false"],
    "trials of 10 s": ["dataset.train=long.h5", "simulation.duration=10000"],
    "dt = 0.1": ["simulation.dt=0.1"],
    "dt = 4, pool = 5": ["simulation.dt=4", "dataset.pool=5"],
    "batch 1": ["train.batch_size=1"],
    "batch 256": ["train.batch_size=256"],
    "a tenth of the synapses": ["projection.feed.probability=0.1", "projection.loop.probability=0.1"],
    "axonal delays": ["projection.feed.delay_kind=axonal", "projection.loop.delay_kind=axonal"],
    "no delays": [f'projection.{name}={{delay=0, learn=["weight"]}}' for name in ("feed", "loop")],
    "refractory": ["population.hidden.neuron.refractory=3"],
    **{model: [f"population.hidden.neuron.model={model}"] for model in ("alif", "adlif")},
    **{model: [f"population.hidden.synapse.model={model}"] for model in ("alpha", "double-exponential")},
    "learned time constants": ['population.hidden.learn=["neuron.tau_mem", "synapse.tau"]'],
    "max readout": ["loss.readout=max"],
    "first-spike readout": [FIRING, "loss.readout=first-spike"],
    "bptt": ["train.rule=bptt"],
    "blend": ["augmentation.blend.share=0.5"],
    "shift": ["augmentation.shift.channels=40"],
    "stretch": ["augmentation.stretch={time=0.2, channels=0.1}"],
    "jitter": ["augmentation.jitter.time=5"],
    "mask": ["augmentation.mask={time=100, channels=70}"],
    "dropout": ["augmentation.dropout.share=0.1"],
    "swell": ["augmentation.swell.depth=1"],
    "exact": ["simulation.dt=false", FEW],
    "exact, no loop": ["simulation.dt=false", "projection.loop=false", FEW],
    "exact, max readout": ["simulation.dt=false", "loss.readout=max", FEW],
}


def time_training(folder: Path) -> None:
    print(f"{'':26}samples/s  multiple  spikes  seconds beside training")
    for name, settings in FEATURES.items():
        base, started = speed(train(folder, BASE)), time.perf_counter()
        run = train(folder, BASE, *settings)
        beside = time.perf_counter() - started - sum(epoch["seconds"] for epoch in epochs(run))
        spikes = epochs(run)[-1]["spikes"][0]
        print(f"{name:26}{speed(run):9.0f}{base / speed(run):10.2f}{spikes:8.1f}{beside:9.2f}", flush=True)


def time_commands(folder: Path) -> None:
    run = train(folder, BASE)
    print(f"start-up {snnx('models'):.3f} s, report {snnx('report', run.parents[1]):.2f} s")
    print(f"eval of 256 samples {snnx('eval', run, '--out', folder / 'eval'):.2f} s")
    write_speech(folder / "large.h5", 1250)
    for kind in ("h5", "parquet", "csv"):
        file = folder / f"converted.{kind}"
        written = snnx("data", "convert", folder / "large.h5", file)
        read = snnx("check", run / "experiment.toml", "--set", f"dataset.train={file}")
        print(f"10 million spikes as {kind}: written in {written:.2f} s, read in {read:.2f} s")


def main(folder: Path) -> None:
    write_speech(folder / "speech.h5", 256)
    write_speech(folder / "few.h5", 32)
    write_speech(folder / "long.h5", 32, length=10)
    time_training(folder)
    time_commands(folder)
