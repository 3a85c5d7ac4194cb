"""What can go wrong with a task network, as users are told it."""

from ..corpora import ContinualREError


class SettingError(ContinualREError, ValueError):
    """A setting has a value that cannot work."""


class EncoderError(ContinualREError):
    """An encoder cannot be loaded, is not supported, or is not the one a model was trained on."""


class TrainingError(ContinualREError):
    """Training ran out of memory, or its loss stopped being a number."""


class ModelError(ContinualREError):
    """A model cannot be loaded, saved or used as asked."""
