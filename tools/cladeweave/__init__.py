"""Add new sequences to a phylogeny, and study the tree of life in DNA models.

`__init__.pyi` lists the public API. Each name is imported on first use, so importing the package loads neither
NumPy nor PyTorch.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
