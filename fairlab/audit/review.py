from fairlab.audit.comparable.review import LEADING  # noqa: F401
