"""Opening a file or standard input, and taking its text in bounded pieces."""

import contextlib
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from ..errors import DataError

MAX_LINE_CHARACTERS = 8_000_000
MAX_FILE_CHARACTERS = 20_000_000
LONG_LINE = f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters"

_PIECE = 2**16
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
        self._rest, self._seen = self._decoded(file, encoding or "UTF-8"), list[str]()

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
        seen, self._seen = self._seen, []
        return itertools.chain(seen, self._rest)

    def lines(self) -> Iterator[str]:
        """The lines, with their ends. One over ``MAX_LINE_CHARACTERS`` is cut soon after that."""
        parts, size = [], 0
        for piece in self.pieces():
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

    def _decoded(self, file: Any, encoding: str) -> Iterator[str]:
        try:
            text = io.TextIOWrapper(_Borrowed(file), encoding, newline="")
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
            raise DataError(
                f"{self.name} is not {encoding} text. Name its encoding with --encoding (in "
                "Python, encoding=): Excel's 'CSV' is cp1252 in Western languages, and its "
                "'Unicode Text' is utf-16. Or save it as UTF-8"
            ) from None


class _Borrowed(io.RawIOBase):
    """A TextIOWrapper closes what it wraps, and standard input is not ours to close."""

    name = ""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._file.read1(size)
