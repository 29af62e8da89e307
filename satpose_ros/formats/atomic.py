"""Writing a file, a set of files or a folder, all or nothing.

Each function yields drafts to write to. They take their places when the block ends. If it raises, or is
interrupted, the old files stay. An OSError, such as a full disk, becomes one line that names the output.
"""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

from satpose_ros.errors import SatposeError

DRAFT_PREFIX = ".satpose-draft-"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft of one file, with the same suffix."""
    with replacing_files([path]) as (draft,):
        yield draft


@contextmanager
def replacing_files(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """A draft of each file. All of them change, or none."""
    with drafts_of(paths) as drafts:
        yield drafts
        commit(drafts, paths)


@contextmanager
def drafts_of(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """For a writer that decides for itself whether and where to `commit`. What it leaves is removed."""
    drafts = [_draft_in(path.resolve().parent, path.suffix) for path in paths]
    with ExitStack() as stack:
        for path, draft in zip(paths, drafts, strict=True):
            with writing(path):
                draft.touch(exist_ok=False)
            stack.callback(_remove, draft)
        with writing(*paths):
            yield drafts


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """An empty folder, whose entries replace those of the same names in `folder`. The others there stay."""
    target = folder.resolve()
    # An existing folder may be a mount point or a shell's working directory, so it is never moved.
    existed = target.is_dir()
    draft = _draft_in(target if existed else target.parent)
    with ExitStack() as stack, writing(folder):
        if target.exists() and not existed:
            raise SatposeError(f"{folder}: it is a file, not a folder")
        draft.mkdir(parents=True)
        stack.callback(_remove, draft)
        yield draft
        entries = sorted(draft.iterdir()) if existed else [draft]
        commit(entries, [target / entry.name for entry in entries] if existed else [target])


@contextmanager
def writing(*paths: Path) -> Iterator[None]:
    """Turn a failure to write into an error that names the paths."""
    try:
        yield
    except (OSError, SatposeError) as error:
        # A writer within may have named a draft, which means nothing to the user.
        cause = error.__cause__ if isinstance(error, SatposeError) and DRAFT_PREFIX in str(error) else error
        if not isinstance(cause, OSError):
            raise
        names = ", ".join(map(str, paths))
        raise SatposeError(f"{names}: cannot be written: {cause.strerror or cause}") from cause


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and termination back until the block has ended."""
    held: list[int] = []
    try:
        with _on_stop(lambda number, _: held.append(number)):
            yield
    finally:
        for number in held[:1]:
            signal.raise_signal(number)


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Let `kill`, or a closed terminal, unwind the stack as Ctrl-C does, so that no draft is left behind."""
    with _on_stop(signal.default_int_handler):
        yield


@contextmanager
def _on_stop(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    with ExitStack() as stack:
        # Only the main thread is interrupted. A signal that is ignored, as under nohup, stays so.
        for number in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _draft_in(folder: Path, suffix: str = "") -> Path:
    return folder / f"{DRAFT_PREFIX}{secrets.token_hex(4)}{suffix}"


def commit(drafts: Sequence[Path], paths: Sequence[Path]) -> None:
    """Give the drafts these names, all or none. A link stays a link: what it points to is replaced."""
    targets = [path.resolve() for path in paths]
    for draft, target in zip(drafts, targets, strict=True):
        if draft.is_file():
            # A full disk may show only now, and a power cut must not leave an empty file under the name.
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            if target.is_dir():
                raise SatposeError(f"{target}: it is a folder, not a file")
            if target.is_file():
                # Some file systems, such as FAT, have no modes.
                with suppress(OSError):
                    shutil.copymode(target, draft)
    with uninterrupted(), ExitStack() as undo:
        set_aside = []
        for draft, target in zip(drafts, targets, strict=True):
            # The last file needs no way back, so a lone file is replaced in one step.
            if target.exists() and (draft != drafts[-1] or draft.is_dir()):
                set_aside.append(target.rename(_draft_in(target.parent)))
                undo.callback(set_aside[-1].rename, target)
            draft.replace(target)
            undo.callback(target.rename, draft)
        undo.pop_all()
        for old in set_aside:
            _remove(old)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
