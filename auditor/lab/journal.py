"""A run's durable list of what it owns. Whoever holds the lock on the file is in charge of those objects."""

import fcntl
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec
import platformdirs

from auditor.lab.entries import JOURNAL_FORMAT, Entry, Opened
from auditor.model.result import AuditorError, Problem

E = TypeVar("E", bound=Entry)

_LINE_START = b'{"entry":"'


class JournalError(AuditorError):
    def __init__(self, path: Path, message: str, line: int | None = None) -> None:
        super().__init__(Problem("journal", message, str(path), line))


class _Versioned(msgspec.Struct):
    format: int = JOURNAL_FORMAT


def journals_folder() -> Path:
    try:
        return platformdirs.user_state_path("auditor") / "journals"
    except RuntimeError as error:
        message = "This user has no home folder to keep journals in. Set XDG_STATE_HOME to a folder."
        raise AuditorError(Problem("journal", message)) from error


def journal_path(run_id: str, folder: Path | None = None) -> Path:
    return (folder or journals_folder()) / f"{run_id}.jsonl"


def journal_paths() -> list[Path]:
    folder = journals_folder()
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == ".jsonl")
    except FileNotFoundError:
        return []
    except OSError as error:
        raise JournalError(folder, f"Cannot read the folder of journals: {error.strerror}.") from error


class Journal:
    def __init__(
        self, path: Path, descriptor: int, entries: list[Entry], size: int, *, adopted: bool
    ) -> None:
        self.path = path
        self.run_id = path.stem
        self._descriptor = descriptor
        self._entries = entries
        # The bytes in its whole lines.
        self._size = size
        self._appending = threading.Lock()
        # It was read back from the disk, and its run is dead.
        self.adopted = adopted

    @classmethod
    def create(cls, path: Path, record: Path | None) -> Self:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A `cleanup` may take the file for a dead run's before we have locked it.
            while (descriptor := _open_locked(path, os.O_CREAT, fcntl.LOCK_EX)) is None:
                pass
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        except OSError as error:
            raise _unwritable(path, error) from error
        journal = cls(path, descriptor, [], 0, adopted=False)
        try:
            journal.write(Opened(JOURNAL_FORMAT, path.stem, str(record.absolute()) if record else None))
        except JournalError:
            journal.close(discard=True)
            raise
        return journal

    @classmethod
    def adopt(cls, path: Path, *, wait: bool = False) -> Self | None:
        """The journal of a dead run. None if the run is alive, or its journal is gone."""
        try:
            descriptor = _open_locked(path, 0, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (FileNotFoundError, BlockingIOError):
            return None
        except OSError as error:
            raise JournalError(path, f"Cannot open this journal: {error.strerror}.") from error
        if descriptor is None:
            return None
        try:
            return cls(path, descriptor, *_read(path), adopted=True)
        except JournalError:
            os.close(descriptor)
            raise

    def entries(self, kind: type[E]) -> list[E]:
        return [entry for entry in tuple(self._entries) if isinstance(entry, kind)]

    def write(self, *entries: Entry) -> None:
        """Make an intention durable. If this fails, the thing must not be made."""
        try:
            self._append(entries)
            os.fsync(self._descriptor)
        except OSError as error:
            raise _unwritable(self.path, error) from error
        self._entries.extend(entries)

    def note(self, *entries: Entry) -> None:
        """Add what has happened. A claim already covers it, so a full disk does no harm."""
        self._entries.extend(entries)
        with suppress(OSError):
            self._append(entries)

    def close(self, *, discard: bool) -> None:
        if discard:
            self.path.unlink(missing_ok=True)
        os.close(self._descriptor)

    def _append(self, entries: Sequence[Entry]) -> None:
        data = b"".join(b"\n" + msgspec.json.encode(entry) for entry in entries)
        with self._appending:
            # Only the last line may be torn, so one that is must go before another follows it.
            if os.fstat(self._descriptor).st_size > self._size:
                os.ftruncate(self._descriptor, self._size)
            if os.write(self._descriptor, data) != len(data):
                raise OSError(0, "No space left on device")
            self._size += len(data)


def _open_locked(path: Path, flags: int, lock: int) -> int | None:
    """None if the file was removed while we waited for it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | flags, 0o600)
    try:
        fcntl.flock(descriptor, lock)
    except OSError:
        os.close(descriptor)
        raise
    if os.fstat(descriptor).st_nlink:
        return descriptor
    os.close(descriptor)
    return None


def _read(path: Path) -> tuple[list[Entry], int]:
    """Its entries, and the bytes up to the end of the last."""
    try:
        # After a power cut, what had not reached the disk may read as zeros.
        lines = path.read_bytes().rstrip(b"\0").split(b"\n")
    except OSError as error:
        raise JournalError(path, f"Cannot read this journal: {error.strerror}.") from error
    entries: list[Entry] = []
    size, end = 0, -1
    for number, line in enumerate(lines, 1):
        end += 1 + len(line)
        # Format 1 went on writing after a torn line.
        may_be_torn = number == len(lines) or any(
            isinstance(e, Opened) and e.format == 1 for e in entries[:1]
        )
        if not line.strip() or (may_be_torn and _is_torn(line)):
            continue
        try:
            if msgspec.json.decode(line, type=_Versioned).format > JOURNAL_FORMAT:
                raise JournalError(path, "A newer auditor wrote this journal. Upgrade to clean up after it.")
            entries.append(msgspec.json.decode(line, type=Entry))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            message = (
                "This line is not understood, so the journal was kept and nothing of its run was removed. "
                "Upgrade auditor, or fix or delete the line, and run `auditor cleanup` again."
            )
            raise JournalError(path, message, number) from error
        size = end
    return entries, size


def _is_torn(line: bytes) -> bool:
    """It begins as an entry does, and is not whole. What it spoke of was never made."""
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return _LINE_START.startswith(line[: len(_LINE_START)])
    return False


def _unwritable(path: Path, error: OSError) -> JournalError:
    return JournalError(
        path,
        f"Cannot write the journal ({error.strerror}). Make room, or set XDG_STATE_HOME to another folder.",
    )
