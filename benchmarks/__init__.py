"""qrig's speed, beside its peers'. Run `python -m benchmarks --help` in a checkout, on Linux."""

import os

# One thread for everyone, in this process and in those that it starts.
for _name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[_name] = "1"
os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
