"""Train models whose latent axes are the concepts of your ontology, and score them against it.

`__init__.pyi` lists the public API. Each name is imported on first use, so that reading a tree does not wait for torch.
"""

import sys

import lazy_loader

from hastcw.moved import MovedModules

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
sys.meta_path.insert(0, MovedModules())
