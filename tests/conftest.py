import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

import qrig


@pytest.fixture(scope="session", autouse=True)
def private_data_folder(tmp_path_factory):
    """No test reads or writes the user's own calibrations and recordings."""
    os.environ["QRIG_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """`trained(preset)` is the path of that preset's policy, trained once for each test run."""
    folder = tmp_path_factory.mktemp("policies")

    def path_of(preset):
        path = folder / f"{preset}.npz"
        if not path.exists():
            qrig.train(preset, seed=0).save(path)
        return path

    return path_of
