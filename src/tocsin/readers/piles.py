"""Which inputs are mail, which are files to be judged whole, and which hold flows or events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tocsin.readers import capture
from tocsin.readers.files import is_executable, is_picture
from tocsin.readers.mail import is_mail
from tocsin.readers.maildirs import Maildirs
from tocsin.readers.recognition import FAULTS, reader_of
from tocsin.readers.sources import HIDDEN, STANDARD_INPUT, Source
from tocsin.records import files, mail
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions

_LOOKED_AT = 64


@dataclass
class Piles:
    """The inputs, by the reader that they need.

    Attributes:
        opened: Mail among the `files`, to be read again for its attachments.
        searched: Those of the `records` that signatures are to see whole as well.
    """

    records: list[Source] = field(default_factory=list)
    mail: list[Source] = field(default_factory=list)
    files: list[Source] = field(default_factory=list)
    plots: list[Source] = field(default_factory=list)
    opened: list[Source] = field(default_factory=list)
    searched: list[Source] = field(default_factory=list)


def sort_into_piles(sources: Sequence[Source], options: ReadOptions) -> Piles:
    wants_files = options.file_fields is not None
    kind = _kind(_unjudged(sources), options)
    if kind == files.BYTEPLOTS and not wants_files:
        return Piles(plots=_unjudged(sources))
    # A dot before its name must not hide a file from a model or a signature.
    hidden = {s for s in sources if wants_files and s.report.passed_over == HIDDEN}
    for source in hidden:
        source.report.passed_over = None
    piles, maildirs = Piles(), Maildirs()
    if kind in (files.KIND, files.BYTEPLOTS):
        for source in _unjudged(sources):
            start = source.peek() if wants_files else b""
            is_drawn = kind == files.BYTEPLOTS and is_picture(start)
            (piles.plots if is_drawn else piles.files).append(source)
            piles.opened += [source] * is_mail(start)
        return piles
    for source in _unjudged(sources):
        try:
            pile = piles.files if source in hidden else _pile(source, piles, maildirs, options)
            pile.append(source)
        except InputError as error:
            if source.in_folder and isinstance(error, _NotAskedForError):
                source.report.passed_over = str(error)
            else:
                source.report.error = str(error)
    piles.searched = [source for source in piles.records if wants_files and not source.is_pipe]
    return piles


class _NotAskedForError(InputError):
    """A sound input of another kind."""


def _unjudged(sources: Sequence[Source]) -> list[Source]:
    return [s for s in sources if not (s.report.passed_over or s.report.error)]


def _kind(sources: Sequence[Source], options: ReadOptions) -> str | None:
    """What was asked for or else, if most inputs are executables or pictures, that."""

    def are_mostly(test: Callable[[bytes], bool]) -> bool:
        some = sources[:: len(sources) // _LOOKED_AT + 1]
        return 2 * sum(test(source.peek()) for source in some) >= len(some) > 0

    if options.file_fields is not None:
        # Among real files, a picture is just a file.
        needs_drawing = options.kind == files.BYTEPLOTS and not are_mostly(is_picture)
        return files.KIND if needs_drawing else options.kind
    if options.kind is None and are_mostly(is_executable):
        return files.KIND
    if options.kind is None and are_mostly(is_picture):
        return files.BYTEPLOTS
    return options.kind


def _pile(source: Source, piles: Piles, maildirs: Maildirs, options: ReadOptions) -> list[Source]:
    if source.in_folder and maildirs.keeps_books_in(source.folder):
        raise _NotAskedForError("a Maildir's own bookkeeping")
    may_be_file = options.file_fields is not None and source.path != STANDARD_INPUT
    if may_be_file and source.in_folder and not source.peek():
        return piles.files  # whose reader never waits on it, and says what is wrong with it
    is_message = maildirs.holding(source.folder) or source.path.lower().endswith(".eml")
    if is_message or is_mail(source.head()):
        if options.kind not in (None, mail.KIND):
            raise _NotAskedForError(f"mail, where {options.kind} were asked for")
        return piles.mail
    may_be_file &= not source.is_pipe
    if may_be_file and (options.kind == mail.KIND or not _holds_records(source, options)):
        return piles.files
    if options.kind == mail.KIND:
        raise _NotAskedForError("not mail, as it does not start with a message's header")
    return piles.records


def _holds_records(source: Source, options: ReadOptions) -> bool:
    if capture.is_capture(source.head()):
        return True
    try:
        reader = reader_of(Source(source.path, in_folder=True), options)
        # Text in no known format and without times is more likely a script than a log.
        has_model = not files.LEARNED_FROM.isdisjoint(options.file_fields or ())
        return not (has_model and reader.is_guess and not reader.first_times().count())
    except FAULTS:
        return False
