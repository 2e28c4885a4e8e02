"""The SQLite file: its schema and versions, and transactions from any thread or process."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from tocsin.records.errors import TocsinError

Connection = sqlite3.Connection

# "Tocs", in the file's header.
APPLICATION_ID = 0x546F6373
# Script n takes a store from version n - 1 to n. A released script never changes.
MIGRATIONS = (files(__package__).joinpath("version_1.sql").read_text(encoding="utf-8"),)
_WAIT_SECONDS = 60


class StoreError(TocsinError):
    """A store cannot be opened, read or written."""


class StoreFullError(StoreError):
    """The disk took no more. Nothing of the change was kept, and it can be tried again."""


class StoreBusyError(StoreError):
    """Another process kept it locked. The change can be tried again."""


class NotFoundError(StoreError):
    """There is no such case, record or suppression."""


class Database:
    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        self.path = Path(path)
        self._idle: list[Connection] = []
        if not self.path.is_file():
            self._make_file(create)
        try:
            self._upgrade(create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view, which no writer holds up."""
        with self._connection() as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of it is kept, or none."""
        with self._connection() as db:
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.commit()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            try:
                yield db
            finally:
                db.rollback()
                self._idle.append(db)
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _connect(self) -> Connection:
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        db = sqlite3.connect(
            address, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        db.row_factory = sqlite3.Row
        try:
            for setting in ("foreign_keys = ON", "trusted_schema = OFF", "cache_size = -32000"):
                db.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _make_file(self, create: bool) -> None:
        if self.path.exists() and not self.path.is_file():
            raise StoreError(f"{self.path} is not a file, so it cannot be a store")
        if not create:
            raise StoreError(f"there is no store {self.path}; `tocsin scan --store` makes one")
        try:  # SQLite gives its -wal and -shm files the same permissions
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise StoreError(f"{self.path} cannot be made: {error.strerror}") from error

    def _upgrade(self, create: bool) -> None:
        with self.reading() as db:
            version = self._version(db)
        if version == 0 and not create:
            raise StoreError(f"{self.path} is empty; `tocsin scan --store` makes a store")
        if version == 0:
            with suppress(PermissionError):  # somebody else made the empty file
                self.path.chmod(0o600)
        self._log_ahead()
        if version == len(MIGRATIONS):
            return
        with self.writing() as db:
            for script in MIGRATIONS[self._version(db) :]:  # another process may have been first
                for statement in script.split(";\n"):
                    db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _log_ahead(self) -> None:
        """SQLite does not wait its turn for this change, as it does for others."""
        deadline = time.monotonic() + _WAIT_SECONDS
        with self._connection() as db:
            while True:
                try:
                    db.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def _version(self, db: Connection) -> int:
        owner, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise StoreError(f"{self.path} is another program's database, and was left as it is")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} is a store of version {version}, and this Tocsin knows up to "
                f"{len(MIGRATIONS)}; upgrade Tocsin"
            )
        return int(version)

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return StoreFullError(f"{self.path} cannot be written ({error}); is the disk full?")
        if code == sqlite3.SQLITE_BUSY:
            return StoreBusyError(
                f"{self.path} was locked by another process for {_WAIT_SECONDS} s; try again"
            )
        why = {
            sqlite3.SQLITE_NOTADB: "is not a Tocsin store, and was left as it is",
            sqlite3.SQLITE_CORRUPT: "is damaged; restore it from a copy",
        }
        return StoreError(f"{self.path} {why.get(code, f'cannot be used: {error}')}")
