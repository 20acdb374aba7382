"""Times snnx through its command line, on generated data. From the repository's root:

    pip install -r benchmarks/requirements.txt
    python -m benchmarks target/release/snnx [features] [spiking] [rate] [rbm]
"""

import importlib
import sys
import tempfile
from pathlib import Path

PARTS = ["features", "spiking", "rate", "rbm"]

if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
    raise SystemExit(__doc__)
for part in sys.argv[2:] or PARTS:
    with tempfile.TemporaryDirectory() as scratch:
        # Each part needs only its own peers.
        importlib.import_module(f"{__package__}.{part}").main(Path(scratch))
