"""A stored pickle names the modules of its classes. This finds those that have moved since a release."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "hastcw.models.networks": "hastcw.training.networks",
    "hastcw.models": "hastcw.encoders",
    "hastcw.runs.estimator": "hastcw.model.classifier",
    "hastcw.data.transforms": "hastcw.encoders.transforms",
}


class MovedModules(MetaPathFinder, Loader):
    """It must come before Python's own finders, which would load a moved package's files a second time."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        old = next((old for old in _MOVED if f"{name}.".startswith(f"{old}.")), None)
        return None if old is None else ModuleSpec(name, self, loader_state=name.replace(old, _MOVED[old]))

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
