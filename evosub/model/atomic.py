"""Writing a file so that a failure leaves the old one as it was, and one writer at a time.

A writer holds a lock on a hidden file beside its target, and writes a draft that then takes the
target's place. Readers need no lock, because they see either the old file or the new one.
"""

import os
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PathLike = str | os.PathLike[str]

# Linux lists a process's open files here, which is the way to give a name to one that has none.
_OPEN_FILES = Path("/proc/self/fd")


def check_writable(path: PathLike) -> None:
    """Refuse a path that `replacing` cannot write, or must not."""
    target = Path(path).resolve()
    with _writing(path):
        if target.is_dir():
            raise IsADirectoryError("it is a folder; name a file in a writable folder")
        if not target.parent.is_dir():
            raise FileNotFoundError("its folder does not exist; name a file in a writable folder")
        if not os.access(target.parent, os.W_OK):
            raise PermissionError("name a file in a writable folder")
        if not target.exists():
            return
        if not target.is_file():
            raise OSError("it is a device or a pipe, not a file")
        # Replacing a file takes no permission on the file itself, and root has every permission.
        if not (target.stat().st_mode & stat.S_IWUSR and os.access(target, os.W_OK)):
            raise PermissionError("it is read-only; make it writable, or use another file")


@contextmanager
def locked(path: PathLike, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Keep every other writer of `path` waiting, in this process or another, until the block ends.

    The thread that holds the lock may take it again. `on_wait` is called if another holds it. The
    system frees the lock of a process that is killed, and the next writer clears what that left.
    """
    # This import takes a while, and most commands write nothing.
    from filelock import FileLock, Timeout

    check_writable(path)
    target = Path(path).resolve()
    draft, lock_file = _beside(target, "part"), _beside(target, "lock")
    # Anyone may open the lock's file, so that one which is left behind stops no other user.
    lock = FileLock(lock_file, mode=0o666, is_singleton=True)
    if lock.is_locked:
        yield
        return

    def clear() -> None:
        # The lock's file goes while it is still held. A waiter that has it open sees that it is
        # gone, and makes a new one. On Windows, filelock itself removes it afterwards.
        for leftover in [draft, lock_file] if os.name == "posix" else [draft]:
            with suppress(OSError):
                leftover.unlink()

    with _writing(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        with _before_termination(clear):
            yield
    finally:
        clear()
        lock.release()


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is complete."""
    target = Path(path).resolve()
    draft = _beside(target, "part")
    with locked(path):
        with _writing(path), _drafting(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_writable(path)  # It may have been made read-only in the meantime.
        with _writing(path):
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)


def _beside(target: Path, ending: str) -> Path:
    """Name a hidden file that belongs to `target`, within the length that a name may have.

    Files whose names start with the same 50 letters share it, and so merely take turns.
    """
    return target.with_name(f".{target.name[:50]}.evosub.{ending}")


@contextmanager
def _drafting(draft: Path) -> Iterator[IO[bytes]]:
    """Open a new file, which has the name `draft` after the block.

    Where the system allows it, the file has no name until then, so that a crash leaves nothing.
    """
    draft.unlink(missing_ok=True)
    descriptor = None
    if (nameless := getattr(os, "O_TMPFILE", 0)) and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Not every file system has such files.
            descriptor = os.open(draft.parent, nameless | os.O_WRONLY, 0o666)
    with draft.open("xb") if descriptor is None else os.fdopen(descriptor, "wb") as file:
        yield file
        if descriptor is not None:
            # Python follows the link to the open file only if it is given a folder's descriptor.
            open_files = os.open(_OPEN_FILES, os.O_RDONLY)
            try:
                os.link(str(descriptor), draft, src_dir_fd=open_files)
            finally:
                os.close(open_files)


@contextmanager
def _before_termination(clear: Callable[[], None]) -> Iterator[None]:
    """Call `clear` if a signal ends the process within the block, which runs no ``finally``.

    Signals that the program handles or ignores are left alone. Only the main thread can catch any.
    """

    def end(number: int, frame: object) -> None:
        clear()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # The first process of a container outlives its own signal.

    caught = []
    if threading.current_thread() is threading.main_thread():
        known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
        caught = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, end)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    """Name the user's file, and no hidden one, in an error of the system."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from None
