"""Reading pretrained files through transformers, and saying in one line why that failed."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from safetensors import SafetensorError

from ...errors import EncoderError

Loaded = TypeVar("Loaded")
BAD_FILES = (OSError, ValueError, SafetensorError)


def fetched(name: str, load: Callable[..., Loaded]) -> Loaded:
    """`load(local_files_only=...)`. The network is used only if the files are not here."""
    with _quiet():
        try:
            return load(local_files_only=True)
        except BAD_FILES:
            pass
        try:
            return load(local_files_only=False)
        except Exception as error:
            if (cause := _download_fault(error)) is None and not isinstance(error, BAD_FILES):
                raise
            cause = cause or str(error).strip().partition("\n")[0]
            raise EncoderError(f"Cannot load the encoder {name}: {cause}") from error


def _download_fault(error: BaseException | None) -> str | None:
    """transformers hides these behind advice on folder names, or lets them through as they are."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "the disk is full."
        # By name, since the hub's HTTP library differs between its versions.
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {"ConnectError", "ConnectTimeout"}:
            return "it is not on this machine, and there is no network connection to the hub."
        if "TransportError" in kinds:
            return "the download broke off. Try again."
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the hub's retries, and transformers' report of the heads that an encoder lacks."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    with ExitStack() as undo:
        for library in (hub_logging, logging):
            undo.callback(library.set_verbosity, library.get_verbosity())
            library.set_verbosity_error()
        previous = logging.set_tqdm_hook(
            lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
        )
        undo.callback(logging.set_tqdm_hook, previous)
        yield
