from fairlab.audit.comparable.balance import UNEVEN  # noqa: F401
