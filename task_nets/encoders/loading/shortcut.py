"""Opening a BERT again without transformers, whose import takes longer than PyTorch's.

The cache keeps the digest, the tokenizer and the settings for as long as the encoder's files stay
untouched. The weights are mapped from those files.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from huggingface_hub import constants
from safetensors.torch import load_file
from tokenizers import Tokenizer as Backend

from ...tensors import Tensors
from ..bert.weights import Bert
from ..cache import FeatureCache, prepared_key
from ..tokenization import Special, Tokenizer
from .encoder import Encoder

# A checkpoint with a head has the encoder under its family's name, and an old one has these norms.
FAMILY = re.compile(r"^(bert|distilbert|electra|roberta)\.")
OLD_NAMES = {"gamma": "weight", "beta": "bias"}


@dataclass(frozen=True)
class Shortcut:
    """The `key` stands for the files in the `folder` as they are, and is None if there are none."""

    name: str
    mends: bool
    folder: Path
    key: str | None

    @classmethod
    def to(cls, name: str, revision: str | None, mends: bool) -> Self:
        folder, key = Path(name), None
        with suppress(OSError, ValueError):
            if not folder.is_dir():  # the hub's own function for this is slow to import
                home = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
                branch = home / "refs" / (revision := revision or "main")
                folder = home / "snapshots" / (branch.read_text() if branch.is_file() else revision)
            found = [(path.name, path.stat()) for path in folder.iterdir() if path.is_file()]
            files = sorted((n, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for n, s in found)
            key = prepared_key("encoder", str(folder), files, mends)
        return cls(name, mends, folder, key)

    def take(self) -> Encoder | None:
        if self.key and (entry := FeatureCache().find(self.key)):
            with suppress(Exception):  # transformers will say what is wrong
                return self._encoder(json.loads(entry["notes"].numpy().tobytes()))
        return None

    def leave(self, encoder: Encoder) -> None:
        """Keep what transformers made of the files, if the shortcut leads to the very same."""
        now, bert = self.to(self.name, encoder.revision, self.mends), encoder.model
        if not isinstance(bert, Bert) or now.key is None or self.key not in (None, now.key):
            return
        with suppress(Exception):  # whatever is unusual takes the long way each time
            notes = {
                "revision": encoder.revision,
                "digest": encoder.digest,
                "tokenizer": encoder.tokenizer.backend.to_str(),
                "special": encoder.tokenizer.special,
                "settings": bert.settings,
                "weights": list(bert.weights),
            }
            again = now._encoder(notes)
            weights = again.bert().weights.items()
            same = all(each.float().equal(bert.weights[name]) for name, each in weights)
            if same and again.tokenizer.signature() == encoder.tokenizer.signature():
                content = torch.frombuffer(bytearray(json.dumps(notes), "ascii"), dtype=torch.uint8)
                FeatureCache().offer(now.key, {"notes": content})

    def _encoder(self, notes: dict[str, Any]) -> Encoder:
        found = self._weights()
        bert = Bert(notes["settings"], {name: found[name] for name in notes["weights"]})
        sizes = len(bert.embeddings.words), len(bert.embeddings.positions)
        backend, special = Backend.from_str(notes["tokenizer"]), Special(*notes["special"])
        tokenizer = Tokenizer(backend, special, *sizes)
        return Encoder(self.name, notes["revision"], notes["digest"], tokenizer, bert)

    def _weights(self) -> Tensors:
        def pickled(path: Path) -> Tensors:
            return torch.load(path, "cpu", weights_only=True, mmap=True)

        def renamed(name: str) -> str:
            path, _, last = FAMILY.sub("", name).rpartition(".")
            return f"{path}.{OLD_NAMES.get(last, last)}"

        files = [*map(load_file, sorted(self.folder.glob("model*.safetensors")))]
        files = files or [*map(pickled, sorted(self.folder.glob("pytorch_model*.bin")))]
        return {renamed(name): tensor for file in files for name, tensor in file.items()}
