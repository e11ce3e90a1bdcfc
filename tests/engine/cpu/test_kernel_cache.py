import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import run_python

import rosenblatt
from rosenblatt import source
from rosenblatt.engine.cpu import cache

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


PACKAGE = Path(rosenblatt.__file__).parent
PREDICT = """
from rosenblatt import PerceptronRegressor
{meanwhile}
model = PerceptronRegressor(eta0=0.1, max_iter=1, tol=None).fit([[1.0]], [1.0])
print(model.predict([[-2.0]])[0])
"""


@pytest.fixture
def install(tmp_path):
    """Copy the package to a folder or a zip file. The second release's kernels add 1 to a load."""

    def copy(release, zipped):
        folder = tmp_path / f"release {release}"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(
            PACKAGE, folder / "rosenblatt", ignore=ignored, copy_function=shutil.copyfile
        )
        if release == 2:
            path = folder / "rosenblatt/engine/cpu/kernels/copying.py"
            path.write_text(path.read_text("utf-8").replace("(row[j])", "(row[j] + 1)"), "utf-8")
        return shutil.make_archive(folder, "zip", folder) if zipped else str(folder)

    return copy


def predict(path, cache, meanwhile=""):
    paths = os.pathsep.join([path, os.environ.get("PYTHONPATH", "")])
    variables = {"PYTHONPATH": paths, "ROSENBLATT_CACHE_DIR": str(cache)}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1"}
    return float(run_python(PREDICT.format(meanwhile=meanwhile), env=os.environ | variables))


def test_a_zipped_release_never_gets_anothers_code(install, tmp_path):
    assert predict(install(1, zipped=True), tmp_path / "cache") == pytest.approx(-0.1)
    assert any((tmp_path / "cache").iterdir())
    assert predict(install(2, zipped=True), tmp_path / "cache") == pytest.approx(0)


def test_an_upgrade_under_a_running_process_does_not_spoil_the_cache(install, tmp_path):
    old, new = install(1, zipped=False), install(2, zipped=False)
    file = "/rosenblatt/engine/cpu/kernels/copying.py"
    upgrade = f"import shutil; shutil.copyfile({new + file!r}, {old + file!r})"
    assert predict(old, tmp_path, meanwhile=upgrade) == pytest.approx(-0.1)
    assert predict(new, tmp_path) == pytest.approx(0)


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("engine/cpu/kernels/product.py", True),
        ("formulas/binning.pyc", True),
        ("engine/__pycache__/steps.cpython-311.pyc", False),
    ],
)
def test_cached_code_is_outdated_by_new_source_or_bytecode(file, counts, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "files", lambda _: tmp_path)
    for folder in ("engine", "formulas", Path(file).parent):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    digests = set()
    for content in (b"old", b"new"):
        (tmp_path / file).write_bytes(content)
        digests.add(source.digest())
    assert (len(digests) == 2) == counts


def test_code_of_unknown_source_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ROSENBLATT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(source, "files", lambda _: tmp_path)
    monkeypatch.setattr(source, "AT_IMPORT", source.digest())
    cache.write("kernel", b"code")
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX users")
def test_a_user_without_a_home_can_fit(tmp_path):
    unset = ("HOME", "XDG_CACHE_HOME", "ROSENBLATT_CACHE_DIR")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    code = "import pwd; pwd.getpwuid = lambda uid: {}[uid]" + FIT
    assert run_python(code, env=variables, cwd=tmp_path).endswith("True")
    assert not any(tmp_path.iterdir())
