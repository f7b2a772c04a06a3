"""Output files that appear whole or not at all, and never replace a user's file unasked."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from controller.errors import InputError, JobError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, force: bool) -> Path:
    """Refuse an output path that cannot be written. Call it before the work starts."""
    target = Path(path)
    if str(target).startswith("--"):
        raise InputError(f"{target}: looks like an option. Put a file name before it.")
    if target.is_dir():
        raise InputError(f"{target}: is a folder. Give a file name.")
    if target.exists() and not force:
        raise InputError(
            f"{target}: already exists. Choose another name, or replace it with --force "
            "(force=True in Python)."
        )
    if not target.parent.is_dir():
        raise InputError(f"{target}: the folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{target}: its folder is read-only. Choose another folder.")
    return target


def check_plot(path: PathLike, force: bool) -> Path:
    """As `check_output`, for a figure."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf.")
    return check_output(path, force)


@contextmanager
def atomic_output(path: PathLike, force: bool) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which becomes `path` if the block succeeds."""
    target = check_output(path, force)
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise JobError(f"{target}: could not be written ({error.strerror or error}).") from error
    finally:
        draft.unlink(missing_ok=True)
