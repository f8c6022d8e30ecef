import sys
from pathlib import Path

import numba
import pytest

from hastcw.explain.scatter import _load_umap


@pytest.mark.parametrize("own_cache_is_writable", [True, False])
def test_umap_loads_where_numba_has_nowhere_to_keep_its_code(tmp_path, monkeypatch, own_cache_is_writable):
    """A file in a folder's place stops even root. The package is a stand-in, since the real one loads slowly."""
    (tmp_path / "umap.py").write_text("import numba\n@numba.njit(cache=True)\ndef one():\n    return 1\n")
    (blocked := tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    monkeypatch.setenv("HOME", str(blocked))
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path / "cache" if own_cache_is_writable else blocked))
    monkeypatch.setattr(numba.config, "DISABLE_JIT", False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "umap", None)  # so that whatever was there is put back
    del sys.modules["umap"]
    kept_in = Path(_load_umap().one.stats.cache_path)
    assert kept_in.is_dir()
    assert kept_in.is_relative_to(tmp_path / "cache") == own_cache_is_writable
