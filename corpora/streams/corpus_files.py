"""Reading a benchmark's JSON file whole, which is several times faster than streaming it."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import DataError
from ..example import Example
from ..readers.layouts import Located, mention_types
from ..values import Row


def read_corpus_file(path: Path, locate: Callable[[Row], Located]) -> Iterator[Example]:
    """The examples of a list of labelled rows, or of an object with a list for each relation."""
    try:
        document = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is damaged, or is not JSON: {error}") from None
    groups = document.items() if isinstance(document, dict) else [(None, document)]
    number = 0
    for group, rows in groups:
        if not isinstance(rows, list):
            raise DataError(f"{path} does not hold lists of rows")
        for row in rows:
            number += 1
            try:
                if not isinstance(row, dict) or not (relation := group or row.get("relation")):
                    raise DataError("this is not a row with a relation")
                head, tail = mention_types(row)
                example = Example(*locate(row), relation, head_type=head, tail_type=tail)
            except DataError as error:
                raise DataError(f"{path}, row {number}: {error}") from None
            yield example
