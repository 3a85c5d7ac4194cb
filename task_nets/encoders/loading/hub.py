"""Reading pretrained files through transformers, and saying in one line why that failed."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from traceback import walk_tb

from ...errors import EncoderError

# Without it, loading a pytorch_model.bin asks the hub to convert that file, even from the cache.
NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
LFS_POINTER = b"version https://git-lfs"
READ_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model")
LOGIN = "run `hf auth login` or set HF_TOKEN."
OLD_PICKLE = (
    "its weights are damaged, or in the format of PyTorch before 1.6, which cannot be read safely. "
    "If you trust them, save a copy anew, as docs/encoders.md shows."
)
# By the errors' names, since the hub's HTTP library differs between its versions.
NO_NETWORK = "it is not on this machine, and there is no network connection to the hub."
DOWNLOAD_FAULTS = {
    "ConnectError": NO_NETWORK,
    "ConnectTimeout": NO_NETWORK,
    "TransportError": "the download broke off. Try again.",
    "GatedRepoError": f"it is gated. Ask for access on its page at the hub, then {LOGIN}",
    "RepositoryNotFoundError": f"it is no folder, and no public model. If it is private, {LOGIN}",
}


def fetched[Loaded](name: str, load: Callable[..., Loaded]) -> Loaded:
    """`load(local_files_only=...)`. The network is used only if the files are not here."""
    with _quiet():
        if not Path(name).is_dir():
            try:
                return load(local_files_only=True)
            except EncoderError:
                raise
            except Exception:
                pass
        try:
            return load(local_files_only=False)
        except EncoderError:
            raise
        except Exception as error:  # other people's files fail in any library, in any way
            cause = _download_fault(error) or _pointer_fault(Path(name))
            cause = cause or (OLD_PICKLE if "zipfile format" in str(error) else first_line(error))
            raise EncoderError(f"Cannot load the encoder {name}: {cause}") from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _download_fault(error: BaseException | None) -> str | None:
    """transformers hides these behind advice on folder names, or lets them through as they are."""
    other = None
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return "the disk is full."
        kinds = [kind.__name__ for kind in type(error).__mro__]
        if known := next(filter(None, map(DOWNLOAD_FAULTS.get, kinds)), None):
            return known
        status = getattr(getattr(error, "response", None), "status_code", 0)
        if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return f"the hub answered with status {status}. Try again later."
        callers = (frame.f_code.co_name for frame, _ in walk_tb(error.__traceback__))
        if not status and "EntryNotFoundError" not in kinds and "hf_hub_download" in callers:
            other = other or f"the download failed ({first_line(error)}). Try again."
        error = error.__cause__ or error.__context__
    return other


def _pointer_fault(folder: Path) -> str | None:
    for path in sorted(folder.glob("*")):
        with suppress(OSError), path.open("rb") as file:
            if path.suffix in READ_SUFFIXES and file.read(len(LFS_POINTER)) == LFS_POINTER:
                return f"{path.name} is only a Git LFS pointer. Run `git lfs pull` in that folder."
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
        if NO_CONVERSION not in os.environ:
            os.environ[NO_CONVERSION] = "1"
            undo.callback(os.environ.pop, NO_CONVERSION, None)
        yield
