"""Fair distances as torch modules. They work on tensors; `fairlab.fit_metric` fits them to named columns."""

from lazy_loader import attach_stub

# The public names stand in __init__.pyi. They load on first use, so that the search for neighbours runs without torch.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
