"""The errors that users are meant to read."""


class ContinualREError(Exception):
    """A failure whose message names its cause, so that no traceback is needed."""


class DataError(ContinualREError, ValueError):
    """A file or a row cannot be used."""
