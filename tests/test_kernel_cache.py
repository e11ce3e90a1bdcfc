import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import run_python

from rosenblatt.engine.cpu import cache, compiler

FIT = """
from rosenblatt import MLPRegressor
from rosenblatt.engine.cpu import compiler
model = MLPRegressor(hidden_layer_sizes=3, max_iter=3, random_state=0).fit([[0.0], [1.0]], [1, 2])
print(model.loss_, compiler.seconds_compiling > 0)
"""


def fit(folder):
    loss, compiled = run_python(
        FIT, env={**os.environ, "ROSENBLATT_CACHE_DIR": str(folder)}
    ).split()
    return loss, compiled == "True"


def test_a_second_process_compiles_nothing_and_damage_only_costs_a_compile(tmp_path):
    folder = tmp_path / "cache"
    with ThreadPoolExecutor(3) as pool:
        (loss,) = {loss for loss, _ in pool.map(fit, [folder] * 3)}
    assert fit(folder) == (loss, False)
    assert os.name != "posix" or stat.S_IMODE(folder.stat().st_mode) == 0o700

    files = sorted(folder.iterdir())
    assert len(files) >= 4
    assert not list(folder.glob("*.part"))
    contents = [file.read_bytes() for file in files]
    damaged = [contents[0][:100], b"", contents[0], contents[3][:-9] + b"damaged!!"]
    for file, content in zip(files, damaged):
        file.write_bytes(content)
    assert fit(folder) == (loss, True)
    assert fit(folder) == (loss, False)

    # A folder that cannot exist stands for a read-only one, which would not stop root.
    assert fit(files[0] / "below a file") == (loss, True)


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX users")
def test_another_users_code_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("ROSENBLATT_CACHE_DIR", str(tmp_path))
    cache.write("kernel", b"code")
    assert cache.read("kernel") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    assert cache.read("kernel") is None


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("engine/cpu/kernels/product.py", True),
        ("formulas/binning.pyc", True),
        ("engine/__pycache__/steps.cpython-311.pyc", False),
    ],
)
def test_cached_code_is_outdated_by_new_source_or_bytecode(file, counts, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "__file__", str(tmp_path / "engine/cpu/compiler.py"))
    (tmp_path / file).parent.mkdir(parents=True)
    digests = set()
    for content in (b"old", b"new"):
        (tmp_path / file).write_bytes(content)
        digests.add(compiler._source_digest.__wrapped__())
    assert (len(digests) == 2) == counts
