"""The commands on a full disk, with locked files and closed streams, and when told to stop."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import rosenblatt
from rosenblatt.cli import fit, main, page

FIT = ["fit", "data.csv", "-t", "y", "--preset", "fast"]
PREDICT = ["predict", "model", "data.csv"]

only_on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows locks open files")
needs_size_limit = pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on file size")
needs_full_device = pytest.mark.skipif(
    os.name == "nt" or not os.path.exists("/dev/full"), reason="there is no /dev/full"
)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def start(*arguments, before="", **streams):
    """Start the command in a new process, which first runs the code `before`."""
    code = f"import os, signal, sys\n{before}\nfrom rosenblatt.cli import main\nmain()"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", code, *arguments], text=True, **streams)


def finish(*arguments, **settings):
    with start(*arguments, **settings) as process:
        printed, errors = process.communicate()
    return process.returncode, printed, errors


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_table(rows):
    lines = [f"{i * 0.37 % 5:.3f},{'ab'[i * 0.37 % 5 > 2]}\n" for i in range(rows)]
    Path("data.csv").write_text("x,y\n" + "".join(lines))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_table(200)
        assert run(*FIT, "-o", "model").exit_code == 0
    return folder


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(trained, tmp_path, monkeypatch):
    for name in ["model", "data.csv"]:
        shutil.copyfile(trained / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    os.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def size_limit(size):
    """Code that makes writes fail beyond `size` bytes of a file, as a full disk does."""
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return f"import resource; sys.dont_write_bytecode = True; {limit}"


@needs_size_limit
@pytest.mark.parametrize(
    "command, output, named",
    [
        (PREDICT, "a.csv", "a.csv"),
        (PREDICT, "a.json", "a.json"),
        (PREDICT, "a.parquet", "a.parquet"),
        (PREDICT, "a.xlsx", "The folder for temporary files"),
        (FIT, "a.safetensors", "a.safetensors"),
        (["export", "model"], "a.onnx", "a.onnx"),
    ],
)
def test_a_full_disk_is_one_line_and_leaves_the_old_file(command, output, named):
    Path(output).write_text("old")
    before = files()
    status, _, errors = finish(*command, "-o", output, before=size_limit(500))
    (line,) = errors.splitlines()
    assert status == 1
    assert line.startswith(f"Error: {named}") and "Free some space" in line
    assert files() == before


@needs_size_limit
def test_a_disk_that_fills_while_a_workbook_is_zipped():
    write_table(1)
    before = files()
    status, _, errors = finish(*PREDICT, "-o", "a.xlsx", before=size_limit(3000))
    (line,) = errors.splitlines()
    assert status == 1 and "temporary files" in line
    assert files() == before


@needs_size_limit
def test_unbuffered_output_is_not_cut_short_in_silence(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with open("a.csv", "w") as file:
        status, _, errors = finish(*PREDICT, before=size_limit(500), stdout=file)
    assert status == 1 and errors.startswith("Error: Standard output")


@needs_full_device
def test_a_workbook_on_a_full_disk_is_one_line():
    os.symlink("/dev/full", "a.xlsx")
    status, _, errors = finish(*PREDICT, "-o", "a.xlsx")
    (line,) = errors.splitlines()
    assert status == 1 and line.startswith("Error: a.xlsx: No space left")


@needs_full_device
@pytest.mark.parametrize("command", [PREDICT, ["show", "model"], ["--help"], ["fit", "--help"]])
def test_full_standard_output_is_one_line(command):
    with open("/dev/full", "w") as full:
        status, _, errors = finish(*command, stdout=full)
    (line,) = errors.splitlines()
    assert status == 1 and "No space left" in line


@needs_full_device
def test_an_error_that_cannot_be_printed_still_has_status_1():
    with open("/dev/full", "w") as full:
        assert finish("show", "data.csv", stderr=full)[:2] == (1, "")


def closed(*names):
    """Code that leaves Python as it is when it starts without these streams."""
    numbers = {"stdin": 0, "stdout": 1, "stderr": 2}
    return "\n".join(f"os.close({numbers[n]}); sys.{n} = sys.__{n}__ = None" for n in names)


def test_closed_streams_do_not_stop_a_command_that_writes_a_file():
    closing = closed("stdin", "stdout", "stderr")
    assert finish(*FIT, "-o", "new", before=closing)[0] == 0
    assert finish("predict", "new", "data.csv", "-o", "a.csv", before=closing)[0] == 0
    assert Path("a.csv").read_text() == run(*PREDICT).stdout


@pytest.mark.parametrize("command", [PREDICT, ["show", "model"], ["score", "model", "data.csv"]])
def test_a_result_is_not_lost_to_closed_standard_output(command):
    status, _, errors = finish(*command, before=closed("stdout"))
    (line,) = errors.splitlines()
    assert status == 1 and "Standard output is closed" in line


def test_with_standard_error_closed_no_error_reaches_the_output():
    assert finish("show", "data.csv", before=closed("stderr")) == (1, "", "")


@pytest.mark.parametrize("command", [PREDICT, ["show", "model"]])
def test_a_closed_pipe_ends_quietly(command):
    with start(*command) as process:
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 1


def signalled_in(function, name, handler="signal.SIG_DFL"):
    """Code that raises a signal when `function` is called. Windows cannot send one from outside."""
    return f"""
import functools, rosenblatt.cli.fit, xlsxwriter
signal.signal(signal.{name}, {handler})
@functools.wraps({function})
def signalling(*arguments, original={function}, **named):
    signal.raise_signal(signal.{name})
    return original(*arguments, **named)
{function} = signalling
"""


@pytest.mark.parametrize(
    "name", [name for name in ["SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"] if hasattr(signal, name)]
)
@pytest.mark.parametrize(
    "command, function",
    [
        ([*FIT, "-o", "model"], "rosenblatt.estimators.callbacks.Callbacks.after_epoch"),
        ([*FIT, "-o", "model"], "os.fsync"),
        ([*PREDICT, "-o", "a.xlsx"], "xlsxwriter.worksheet.Worksheet.write_string"),
    ],
    ids=["training", "saving", "predicting"],
)
def test_a_signal_ends_quietly_and_leaves_no_file(name, command, function):
    handler = "signal.default_int_handler" if name == "SIGINT" else "signal.SIG_DFL"
    before = files()
    ended = finish(*command, before=signalled_in(function, name, handler))
    assert files() == before
    assert ended == (128 + getattr(signal, name), "", "")


def test_an_ignored_signal_stays_ignored():
    ignoring = signalled_in("os.fsync", "SIGTERM", "signal.SIG_IGN")
    assert finish(*PREDICT, "-o", "a.csv", before=ignoring)[0] == 0
    assert Path("a.csv").read_text() == run(*PREDICT).stdout


@only_on_windows
@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_an_open_output_is_named_before_any_work(flag, monkeypatch):
    monkeypatch.setattr(fit, "read_table", lambda *_: pytest.fail("The work has begun."))
    Path("in use").write_text("old")
    before = files()
    with open("in use"):
        ended = run(*FIT, flag, "in use")
    assert ended.stderr.startswith("Error: in use: ") and "close it" in ended.stderr
    assert files() == before


@pytest.fixture
def lock_during_training(monkeypatch):
    """Open a file as training begins. Other systems have no such locks, so there it is acted."""
    real_study, real_replace, opened = fit.read_table, Path.replace, []

    def lock(name):
        def study(*arguments):
            opened.append(open(name))  # noqa: SIM115
            return real_study(*arguments)

        def replace(source, target):
            if target.name == name:
                raise PermissionError(errno.EACCES, "Access is denied", str(source))
            return real_replace(source, target)

        Path(name).write_text("old")
        monkeypatch.setattr(fit, "read_table", study)
        if os.name != "nt":
            monkeypatch.setattr(Path, "replace", replace)

    yield lock
    for file in opened:
        file.close()


@pytest.mark.parametrize("locked", ["new.safetensors", "page.html"])
def test_a_file_that_is_opened_during_training_loses_no_work(lock_during_training, locked):
    lock_during_training(locked)
    ended = run(*FIT, "-o", "new.safetensors", "--report", "page.html")
    (line,) = ended.stderr.splitlines()
    assert ended.exit_code == 1
    assert line.startswith(f"Error: {locked}: ") and "close it" in line
    assert Path(locked).read_text() == "old"
    assert "unfinished" not in line + str(os.listdir())
    (spare,) = Path().glob(locked.replace(".", "-*."))
    assert spare.name in line
    saved = spare if locked == "new.safetensors" else "new.safetensors"
    assert [*rosenblatt.load(saved).classes_] == ["a", "b"]


def test_a_report_that_cannot_be_written_does_not_lose_the_model(monkeypatch):
    os.mkdir("pages")
    monkeypatch.setattr(page, "render", lambda *_: shutil.rmtree("pages") or "")
    ended = run(*FIT, "-o", "new", "--report", "pages/a.html")
    assert ended.exit_code == 1
    assert "a.html: No such file" in ended.stderr and "model was saved as new" in ended.stderr
    assert [*rosenblatt.load("new").classes_] == ["a", "b"]


def test_a_star_is_not_taken_for_a_list_of_files():
    Path("new.csv").write_text("x,y\n*,a\n,a\n")
    status, printed, errors = finish("predict", "model", "new.csv", "--missing", "*")
    assert (status, errors) == (0, "")
    _, starred, blank = printed.splitlines()
    assert starred == blank
