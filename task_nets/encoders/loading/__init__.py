"""Loading a pretrained encoder, by hub name or from a folder."""

from .encoder import DEFAULT_ENCODER, Encoder, load_encoder, load_same_encoder

__all__ = ["DEFAULT_ENCODER", "Encoder", "load_encoder", "load_same_encoder"]
