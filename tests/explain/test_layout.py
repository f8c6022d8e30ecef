import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

from hastcw import HastcwError
from hastcw.explain import layout


def test_umap_parts_clusters_and_compiles_few_of_its_functions(tmp_path, monkeypatch):
    """Importing it in the usual way compiles dozens. A linear projection would mix these clusters."""
    monkeypatch.delenv("NUMBA_DISABLE_JIT")
    monkeypatch.setenv("HASTCW_CACHE", str(tmp_path))
    points, clusters = make_blobs(600, centers=10 * np.eye(12), random_state=0)
    places, method = layout.flattened(points)
    assert method.startswith("Placed by UMAP")
    assert silhouette_score(places, clusters) > 0.6
    assert 0 < len([*tmp_path.rglob("*.nbi")]) < 20


def test_a_failure_of_umap_is_passed_on_in_words(tmp_path, monkeypatch):
    (script := tmp_path / "worker.py").write_text("raise ImportError('Numba needs an older NumPy')")
    monkeypatch.setattr(layout, "UMAP_WORKER", script)
    with pytest.raises(HastcwError, match=r"map: ImportError: Numba needs an older NumPy$"):
        layout.flattened(np.eye(60))
