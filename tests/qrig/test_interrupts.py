"""Ctrl-C, sent as a terminal sends it, while each command is at its work."""

import os
import subprocess
import sys

import pytest

import qrig

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals a process group")

# The signal comes at the first call of a named function, so no test depends on timing. After
# `atomic_output` it waits for the draft file to exist.
INTERRUPTED = """
import os, signal, sys
from qrig.cli import main
function, reached = sys.argv.pop(1), False
def watch(frame, event, argument):
    global reached
    reached |= event == "call" and frame.f_code.co_name == function
    if reached and (function != "atomic_output" or os.listdir()):
        sys.setprofile(None)
        os.killpg(0, signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.setprofile(watch)
main()
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, trained):
    log = tmp_path_factory.mktemp("inputs") / "run.mcap"
    policy = trained("rig-modular")
    qrig.run(policy, headless=True, fast=True, seconds=2, record=log)
    return {"policy": policy, "log": log}


def interrupt(folder, function, command, **environment):
    """Return the exit code, once the command and every process that it started have gone."""
    result = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, function, *command.split()],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,  # a stray child would hold stderr open
        encoding="utf-8",
        start_new_session=True,
        timeout=200,
    )
    assert "Traceback" not in result.stderr
    return result.returncode


@pytest.mark.parametrize(
    ("function", "command"),
    [
        ("advance", "demo --headless"),
        ("advance", "train rig-modular -o out.npz"),
        ("run_trial", "eval {policy} --plot out.png"),
        ("atomic_output", "replay {log} --csv out.csv"),
        ("atomic_output", "replay {log} --plot out.png"),
        ("atomic_output", "replay {log} --video out.gif"),
        ("atomic_output", "replay {log} --repair out.mcap"),
        ("verify", "replay {log} --headless --verify"),
        ("identify", "identify {log} -o out.toml"),
        ("move", "rig check --port virtual --yes"),
        ("move", "rig calibrate --port virtual --yes"),
        ("move", "rig excite --port virtual --yes -o out.mcap"),
        ("move", "deploy {policy} --port virtual --yes --headless --record out.mcap"),
    ],
)
def test_it_leaves_no_file_process_or_traceback(function, command, inputs, tmp_path):
    assert interrupt(tmp_path, function, command.format(**inputs)) == 130
    assert not list(tmp_path.iterdir())


def test_it_is_not_lost_while_llvm_is_at_work(tmp_path):
    command, cache = "run lqr --headless --fast --seconds 1", str(tmp_path / "cache")
    assert interrupt(tmp_path, "_raw_object_cache_notify", command, QRIG_CACHE_DIR=cache) == 130
