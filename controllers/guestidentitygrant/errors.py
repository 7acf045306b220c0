"""How a request to OpenBao ends, if not with an answer."""

from swcctl.controllers.guestidentitygrant.roles import ErrorKind


class BaoError(Exception):
    """A failed request.

    Its message holds no token and is the same on every retry, so a status can store it.
    """

    def __init__(self, trouble: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.trouble = trouble

    def again(self) -> "BaoError":
        """A copy for another request to raise.

        Raising this one again would grow its traceback without end.
        """
        return BaoError(self.trouble, str(self))


class Withdrawn(Exception):
    """A write was no longer allowed when its turn came, and was not sent."""
