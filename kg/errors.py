"""The error for a problem that the user can fix."""


class InputError(Exception):
    """A file or setting cannot be used. The message names it, and says what to do."""
