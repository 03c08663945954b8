"""The error for a user's mistake."""


class InputError(ValueError):
    """A file or setting that cannot be used. The message names the place and the cause."""
