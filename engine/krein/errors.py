"""The exceptions and the warning that users see."""


class KreinError(Exception):
    """A failure that Krein can explain. The message gives the cause and the way out."""


class InputError(KreinError, ValueError):
    """Objects, labels, a matrix or a parameter that cannot be used."""


class StoreError(KreinError):
    """A store that is absent, unfinished, unreachable, or holds something else."""


class DamagedStoreError(StoreError):
    """Committed data that is missing or fails its checksum."""


class KreinWarning(UserWarning):
    """The result is valid, but is not all that was asked for."""
