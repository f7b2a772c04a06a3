"""The `qrig` command. Each command imports its workflow when it runs, to keep `--help` quick."""

import gc
import io
import logging
import os
import sys
from typing import NoReturn

from qrig.shadowing import refuse_shadowed_packages

JOB_FAILED, BAD_INPUT = 1, 2
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    """Run the command line, and turn each expected failure into one message and an exit code."""
    # Our matrices are small: a BLAS thread pool only costs start-up time and CPU.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage. Searching them often is a waste.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Redirected on Windows, it would otherwise have no θ, and a printed config must be UTF-8.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        refuse_shadowed_packages()
    except ImportError as error:
        _stop(error, BAD_INPUT)

    from controller.errors import InputError, JobError
    from qrig.cli.app import app

    notices = logging.getLogger("qrig")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())
    try:
        app(prog_name="qrig")
    except InputError as error:
        _stop(error, BAD_INPUT)
    except JobError as error:
        _stop(error, JOB_FAILED)


def _stop(error: Exception, code: int) -> NoReturn:
    print(f"qrig: {error}", file=sys.stderr)
    sys.exit(code)
