"""A checkpoint's tokenizer, mended where it does not suit the weights."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer as Backend

from ..tokenization import Special, Tokenizer

# An uncased vocabulary has capitals only in a few pieces such as <S>, and a cased one in thousands.
CASED_SHARE = 0.01
NOT_FAST = "it has no fast tokenizer, which alone tells where each piece lies in a text"


class TooManyPieces(OSError):
    """A vocabulary is larger than its encoder's weights."""


def read_vocabulary(name: str, mends: bool, **source: Any) -> Any:
    """One of transformers' fast tokenizers. If it `mends`, it does not assume lower case."""
    from transformers import AutoTokenizer

    def read(**options: Any) -> Any:
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options, **source)

    try:
        vocabulary = read()
    except ImportError as error:  # only tokenizers written in Python need other packages
        raise OSError(f"{NOT_FAST}.") from error
    if not getattr(vocabulary, "is_fast", False):
        raise OSError(f"{NOT_FAST}, only {type(vocabulary).__name__}.")
    if len(vocabulary) <= len(vocabulary.all_special_ids) or vocabulary.mask_token_id is None:
        raise OSError("it has no tokenizer files, or no mask token.")
    if mends and getattr(vocabulary, "do_lower_case", False) and _cased(name, vocabulary, source):
        return read(do_lower_case=False)
    return vocabulary


def _cased(name: str, vocabulary: Any, source: dict[str, Any]) -> bool:
    """By what the files declare, or else by the pieces."""
    from transformers.utils.hub import cached_file

    def content(file: str) -> dict[str, Any]:
        path = cached_file(name, file, _raise_exceptions_for_missing_entries=False, **source)
        return json.loads(Path(path).read_bytes()) if path else {}

    if "do_lower_case" in content("tokenizer_config.json"):
        return False
    if "lowercase" in (normalizer := content("tokenizer.json").get("normalizer") or {}):
        return not normalizer["lowercase"]
    pieces = [piece for piece in vocabulary.get_vocab() if not piece.startswith(("[", "<"))]
    return sum(piece != piece.lower() for piece in pieces) > CASED_SHARE * len(pieces)


def tokenizer_of(vocabulary: Any, words: int, max_tokens: int, mends: bool) -> Tokenizer:
    """For an encoder with so many word vectors. The ids after those are our entity markers."""

    def first_id(*roles: str) -> Any:
        ids = (getattr(vocabulary, f"{role}_token_id") for role in roles)
        if (found := next((each for each in ids if each is not None), None)) is None:
            raise OSError(f"its tokenizer has no {roles[0]} token.")
        return found

    roles = ("cls", "bos"), ("sep", "eos"), ("mask",), ("unk", "pad")
    special, backend = Special(*(first_id(*each) for each in roles)), vocabulary.backend_tokenizer
    if mends and (last := max(backend.get_vocab().values())) >= words:
        # Tokens that were added without vectors are spelled in pieces, as any other word is.
        content = json.loads(backend.to_str())
        content["added_tokens"] = [each for each in content["added_tokens"] if each["id"] < words]
        backend = Backend.from_str(json.dumps(content))
        if max(*backend.get_vocab().values(), *special) >= words:
            raise TooManyPieces(
                f"its tokenizer has {last + 1} pieces, but its weights have vectors for {words}."
            )
    return Tokenizer(backend, special, words, max_tokens)
