from fairlab.audit.comparable.cases import Comparison, compare, compare_cases  # noqa: F401
