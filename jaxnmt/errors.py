"""The one exception that users are meant to see."""


class UserError(Exception):
    """A fault in the input or the set-up. Its message names the cause and the cure."""
