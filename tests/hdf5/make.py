"""Writes the HDF5 test files beside this script. Needs numpy and h5py."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

# Times in seconds that half precision holds exactly, but for 1.169, which becomes 1.1689453125.
TIMES = [[0.0078125, 0.0078125, 0.015625, 0.3203125], [], [0.03125, 1.1689453125]]
UNITS = [[0, 2, 1, 2], [], [1, 0]]
LABELS = [0, 1, 1]
SPEAKERS = [7, 7, 3]


def write(
    name: str,
    time_type: str = "<f2",
    unit_type: str = "<u2",
    times: list[list[float]] = TIMES,
    units: list[list[int]] = UNITS,
    labels: list[int] = LABELS,
    keys: Any = None,
    **storage: Any,
) -> None:
    with h5py.File(Path(__file__).with_name(f"{name}.h5"), "w") as file:
        for key, rows, kind in (("times", times, time_type), ("units", units, unit_type)):
            column = file.create_dataset(f"spikes/{key}", (len(rows),), h5py.vlen_dtype(np.dtype(kind)), **storage)
            for index, row in enumerate(rows):
                column[index] = np.array(row, kind)
        file.create_dataset("labels", data=np.array(labels, ">i4" if storage else "<u2"), **storage)
        file["extra/speaker"] = np.array(SPEAKERS, "<u2")
        if keys is not None:
            file["extra/keys"] = keys


if __name__ == "__main__":
    write("half")
    write("single-compressed", "<f4", "<i8", chunks=(2,), compression="gzip", shuffle=True)
    write("double", "<f8", "<f4")
    write("negative-time", times=[TIMES[0], [], [0.5, -0.25]])
    write("negative-unit", unit_type="<i2", units=[UNITS[0], [], [1, -1]])
    write("uneven-rows", units=[UNITS[0], [], [1]])
    write("missing-label", labels=[0, 1])
    write("named", keys=np.array([b"zero", b"one"]))
    write("named-backwards", labels=[1 - label for label in LABELS], keys=["one", "zero"])
