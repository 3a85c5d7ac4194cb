"""Opening a file or standard input, and taking its text in bounded pieces."""

import contextlib
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from ..errors import DataError

MAX_LINE_CHARACTERS = 8_000_000
MAX_FILE_CHARACTERS = 20_000_000

_PIECE = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")
_ENDS = ("\n", "\r")


def shown_name(path: str) -> str:
    """What errors call the file."""
    return "standard input" if path == "-" else path


@contextlib.contextmanager
def open_bytes(path: str) -> Iterator[Any]:
    """The bytes of a file or of ``-``, unzipped if they are gzip's. They can be peeked at."""
    try:
        with contextlib.ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if not hasattr(file, "peek"):
                file = io.BufferedReader(file)
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            yield stack.enter_context(gzip.open(file)) if zipped else file
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"cannot read {shown_name(path)}: {cause}") from None


class Text:
    """A text that is read once, front to back, and whose opening can be looked at first.

    It never asks for more than a line, so a pipe's rows are answered as they come.
    """

    def __init__(self, file: Any, name: str, encoding: str | None) -> None:
        self.name = name
        self._encoding = encoding or "UTF-8"
        self._rest, self._seen = self._decoded(file), list[str]()

    def opening(self, lines: int, characters: int = _PIECE) -> str:
        """The start, through that many non-blank ``lines`` or about that many ``characters``."""
        for at in itertools.count():
            if at == len(self._seen):
                self._seen.extend(itertools.islice(self._rest, 1))
            if at == len(self._seen):
                break
            piece = self._seen[at]
            lines -= piece.endswith(_ENDS) and not piece.isspace()
            characters -= len(piece)
            if lines <= 0 or characters <= 0:
                return "".join(self._seen[: at + 1])
        return "".join(self._seen)

    def is_blank(self) -> bool:
        """Whether there is nothing but whitespace."""
        start = self.opening(1)
        return not start.strip() and len(start) < _PIECE

    def pieces(self) -> Iterator[str]:
        """The whole text: short lines one by one, and long ones in parts."""
        for piece in self._pieces():
            if fault := self.fault(piece):
                raise DataError(f"{self.name}: {fault}")
            yield piece

    def fault(self, line: str) -> str | None:
        """Why one of ``lines`` cannot be used, if it cannot. The others still can."""
        if len(line) > MAX_LINE_CHARACTERS:
            return f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters"
        return self._undecoded() if not line.isascii() and _UNDECODED.search(line) else None

    def lines(self) -> Iterator[str]:
        """The lines, with their ends. Ask each one's ``fault``: an overlong one is cut short."""
        parts, size = [], 0
        for piece in self._pieces():
            if size <= MAX_LINE_CHARACTERS:
                parts.append(piece)
                size += len(piece)
            ended = piece.endswith(_ENDS)
            if parts and (ended or size > MAX_LINE_CHARACTERS):
                line, parts = "".join(parts), []
                yield line
            if ended:
                size = 0
        if parts:
            yield "".join(parts)

    def whole(self) -> str:
        """All of the text, with its line ends as they are."""
        text = io.StringIO(newline="")
        for piece in self.pieces():
            text.write(piece)
            if text.tell() > MAX_FILE_CHARACTERS:
                raise DataError(
                    f"{self.name} is over the limit of {MAX_FILE_CHARACTERS:,} characters for "
                    "one document; split it into several"
                )
        return text.getvalue()

    def _pieces(self) -> Iterator[str]:
        seen, self._seen = self._seen, []
        return itertools.chain(seen, self._rest)

    def _undecoded(self) -> str:
        return (
            f"this is not {self._encoding} text. Name its encoding with --encoding (in Python, "
            "encoding=): Excel's 'CSV' is cp1252 in Western languages, and its 'Unicode Text' is "
            "utf-16. Or save it as UTF-8"
        )

    def _decoded(self, file: Any) -> Iterator[str]:
        encoding = self._encoding
        try:
            text = io.TextIOWrapper(_Borrowed(file), encoding, "surrogateescape", newline="")
            piece = text.readline(_PIECE).removeprefix("\ufeff")
            # Valid UTF-8, but no text: UTF-16 without its mark looks like this.
            if "\0" in piece:
                raise UnicodeError
            while piece:
                yield piece
                piece = text.readline(_PIECE)
        except LookupError:
            raise DataError(f"cannot read {self.name}: {encoding!r} is no text encoding") from None
        except UnicodeError:
            raise DataError(f"{self.name}: {self._undecoded()}") from None


class _Borrowed(io.RawIOBase):
    """A TextIOWrapper closes what it wraps, and standard input is not ours to close."""

    name = ""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._file.read1(size)
