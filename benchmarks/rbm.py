"""The restricted Boltzmann machine beside scikit-learn's: its speed, and its fit to the bundled digits."""

import time
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.ndimage import zoom
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

from . import timing

HIDDEN, RATE = 500, 0.05
Images: TypeAlias = NDArray[np.float64]


def train(folder: Path, data: str, batch: int, epochs: int, threads: int, seed: int = 1) -> Path:
    """With scikit-learn's method: one step of persistent chains, and plain gradient descent. Returns the run's folder."""
    experiment = f"""seed = {seed}
        dataset = {{ kind = "files", train = "{data}" }}
        population = {{ visible.neuron.model = "binary", hidden = {{ size = {HIDDEN}, neuron.model = "binary" }} }}
        projection.code = {{ from = "visible", to = "hidden", weight = {{ mean = 0, sd = 0.01 }} }}
        train = {{ rule = "cd", persistent = true, epochs = {epochs}, batch_size = {batch} }}
        optimizer = {{ weight = {{ kind = "sgd", rate = {RATE} }}, model = {{ kind = "sgd", rate = {RATE} }} }}
        """
    return timing.train(folder, experiment, threads=threads)


def write(path: Path, images: Images) -> str:
    np.savetxt(path, images, "%.4g", ",", header=",".join(f"visible.{k}" for k in range(images.shape[1])), comments="")
    return path.name


def peer_seconds(images: Images, batch: int, threads: int) -> float:
    with threadpool_limits(threads):
        started = time.perf_counter()
        BernoulliRBM(HIDDEN, learning_rate=RATE, batch_size=batch, n_iter=3).fit(images)
        return (time.perf_counter() - started) / 3


def compare_speeds(folder: Path, digits: Images) -> None:
    """The digits enlarged to 28 x 28. Each ratio is the median of three rounds."""
    images = np.tile(np.clip(zoom(digits.reshape(-1, 8, 8), (1, 3.5, 3.5), order=1), 0, 1).reshape(-1, 784), (2, 1))
    data = write(folder / "large.csv", images)
    for threads, batch in [(threads, batch) for threads in (1, 2) for batch in (10, 64, 256)]:
        rounds = []
        for _ in range(3):
            own = sum(epoch["seconds"] for epoch in timing.epochs(train(folder, data, batch, 3, threads))) / 3
            peers = [peer_seconds(images.astype(kind), batch, threads) / own for kind in (np.float64, np.float32)]
            rounds.append([len(images) / own, *peers])
        speed, double, single = np.median(rounds, axis=0)
        print(f"{threads} threads, batch {batch:3}: {speed:6.0f}/s, {double:.1f} times float64, {single:.1f} times float32")


def pseudo_likelihood(machine: BernoulliRBM, images: Images) -> float:
    """scikit-learn's estimate, which flips one pixel at random, 20 times over."""
    machine.random_state = 0
    return float(machine.score_samples(np.tile(images, (20, 1))).mean())


def compare_fits(folder: Path, digits: Images) -> None:
    """Both are trained on 1,400 thresholded digits, and scored on those and on the other 397."""
    splits = np.split((digits > 0.5).astype(np.float64), [1400])
    data = write(folder / "small.csv", splits[0])
    scores = []
    for seed in range(1, 6):
        machine = BernoulliRBM(HIDDEN, learning_rate=RATE, batch_size=10, n_iter=30, random_state=seed).fit(splits[0])
        theirs = [pseudo_likelihood(machine, split) for split in splits]
        tensors = load_file(train(folder, data, 10, 30, 1, seed) / "best.safetensors")
        machine.components_ = tensors["code.weight"].T
        machine.intercept_visible_, machine.intercept_hidden_ = tensors["visible.neuron.bias"], tensors["hidden.neuron.bias"]
        scores.append([[pseudo_likelihood(machine, split) for split in splits], theirs])
    for name, mean, spread in zip(["snnx", "scikit-learn"], np.mean(scores, axis=0), np.std(scores, axis=0, ddof=1)):
        print(f"pseudo-likelihood, {name}: training {mean[0]:.2f} ± {spread[0]:.2f}, held out {mean[1]:.2f} ± {spread[1]:.2f}")


def main(folder: Path) -> None:
    for compare in (compare_speeds, compare_fits):
        compare(folder, load_digits().data / 16)
