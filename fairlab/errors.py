"""The error and the warning that fairlab raises for its users."""


class InputError(ValueError):
    """The input cannot be analysed as given. The message names the cause and the fix."""


class FairlabWarning(UserWarning):
    """A result was produced, but it is easy to misread. The message says why."""
