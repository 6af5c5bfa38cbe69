import json
import os
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_a_notebook_is_stored_without_outputs(path):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
@each_notebook
@pytest.mark.parametrize("data", ["generated", "real"])
def test_a_notebook_runs_and_draws(path, data, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    if data == "generated":
        monkeypatch.delenv("SEGCORE_DATA", raising=False)
    elif not os.environ.get("SEGCORE_DATA"):
        pytest.skip("SEGCORE_DATA is not set")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbclient.execute(nbformat.read(path, as_version=4), cwd=tmp_path, timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
