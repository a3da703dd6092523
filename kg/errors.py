"""The error that is the user's to fix."""


class InputError(Exception):
    """A file or setting cannot be used. The message names it, and says what to do."""
