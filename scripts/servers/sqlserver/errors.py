"""Errors, under SQL Server's numbers."""


class SqlError(Exception):
    def __init__(self, number: int, message: str, severity: int = 16):
        super().__init__(message)
        self.number = number
        self.message = message
        self.severity = severity


class Attention(Exception):  # noqa: N818 (the protocol's word)
    """The client has cancelled its request, or gone."""


def unknown(what: str) -> SqlError:
    """For what may be good T-SQL, but is not modelled."""
    return SqlError(50000, f"The double does not know {what}.")
