"""The error for a user's mistake."""


class InputError(ValueError):
    """A file or setting that cannot be used. The message names the place and the cause.

    Example:
        >>> try:
        ...     data.load("my_labels", split="val")
        ... except InputError as error:
        ...     print(error)
        `split` must be one of train, test, all. Received: 'val'
    """
