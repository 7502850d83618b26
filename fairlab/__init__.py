"""Fair distance metrics, discrimination-aware rules and audits of decisions on people."""

from importlib.metadata import version

from lazy_loader import attach_stub

from fairlab.moved import answer_to_old_names

__version__ = version("fairlab")

# The public names stand in __init__.pyi. They load on first use, so that the command line starts without torch.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
__all__.remove("ui")  # `from fairlab import *` would otherwise load the widgets
answer_to_old_names()
