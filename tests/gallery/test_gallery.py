"""The gallery, run as a user runs it, and judged by the results on its page."""

import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import SHARED_DATA
from PIL import Image

from rosenblatt.cli import main
from rosenblatt.gallery import Entry, datasets, page, runner

BOOK_DATA = SHARED_DATA / "book"
FILES = {
    "example_03_regression": "universal_regression_samples_0.csv",
    "example_04_autoencoder": "universal_autoencoder_samples_0.csv",
    "example_06_three_classes": "3_layercake_data.csv",
    "example_09_deep_regression": "noisy_sin_sample.csv",
    "example_10_two_classes": "2_eggs.csv",
    "example_11_deep_autoencoder": "universal_autoencoder_samples.csv",
}
PASS_MARKS = dict(zip(FILES, [1.0, 0.03, 0.02, 0.035, 1e-6, 0.05]))


def gallery(*arguments):
    return CliRunner().invoke(main, ["gallery", *map(str, arguments)], catch_exceptions=False)


def sections(folder):
    text = (folder / "index.html").read_text(encoding="utf-8")
    return dict(re.findall(r'<section id="(\w+)">(.*?)</section>', text, re.DOTALL))


def measured(section, name):
    return float(re.search(rf"<td>{re.escape(name)}</td><td>(.*?)</td>", section)[1])


def assert_pass_marks(folder):
    shown = sections(folder)
    for name, mark in PASS_MARKS.items():
        assert measured(shown[name], "best cost") < mark, name
    assert measured(shown["example_06_three_classes"], "fewest errors") == 0
    assert measured(shown["example_10_two_classes"], "fewest errors") == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gallery") / "not" / "yet there"
    ended = gallery(folder)
    assert ended.exit_code == 0
    assert ended.output.endswith("index.html\n")
    return folder


def test_every_example_is_on_the_page_with_its_code_and_pictures(folder):
    shown = sections(folder)
    sources = Path(runner.__file__).parent.glob("*/*.py")
    examples = {path.stem: path.read_text(encoding="utf-8") for path in sources}
    assert set(shown) == set(examples) - {"__init__", "logic"}
    assert [int(name[8:10]) for name in shown if name.startswith("example")] == [*range(1, 12)]
    pictures = set()
    for name, section in shown.items():
        code = unescape(re.search("<code>(.*)</code>", section, re.DOTALL)[1])
        assert "def run(" in code
        assert code in examples[name]
        assert "<img" in section
        pictures |= set(re.findall('<img src="(.*?)"', section))
    assert {path.name for path in folder.iterdir()} == pictures | {"index.html"}
    for picture in pictures:
        with Image.open(folder / picture) as image:
            assert np.asarray(image.convert("L")).std() > 10, f"{picture} is blank"


def test_the_examples_learn_the_generated_data(folder):
    assert_pass_marks(folder)


def test_the_lecture_comes_out_as_it_says(folder):
    shown = sections(folder)
    scores = [measured(shown["gates"], f"F1 of {gate}") for gate in ("OR", "AND", "NAND", "XOR")]
    assert scores == [1, 1, 1, 0]
    for weights in ("[0, 1, 1]", "[-2, 2, 1]", "[3, -2, -1]"):
        assert weights in shown["perceptron"]
    assert measured(shown["xor_composed"], "F1") == measured(shown["xor_learned"], "F1") == 1
    assert measured(shown["online"], "final accuracy") > 0.9
    assert measured(shown["regression"], "R²") > 0.85
    by_rule, by_optimiser = (
        measured(shown["optimised_unit"], f"accuracy of the {way}") for way in ("rule", "optimiser")
    )
    assert by_optimiser > by_rule


@pytest.mark.skipif(not BOOK_DATA.is_dir(), reason="the book's data is not shipped")
def test_the_books_own_data_meets_its_pass_marks(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CHAPTERS", {"Trained": [f"textbook.{name}" for name in FILES]})
    assert gallery(tmp_path, "--data", BOOK_DATA).exit_code == 0
    assert_pass_marks(tmp_path)
    assert measured(sections(tmp_path)["example_03_regression"], "variance of y") == 10.87
    assert "CC BY-NC-SA" in (tmp_path / "index.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "content, complaint",
    [
        (None, "is missing"),
        (b"", "should have 3 rows"),
        (b"x1,x2,label\n1,2,3\n", "comma-separated numbers"),
        (b"1,2,3\n1,2\n", "comma-separated numbers"),
        (b"\xff\xfe\x00", "comma-separated numbers"),
        (b"0,0,1\n" * 9, "should have 3 rows"),
        (b"0,nan,1\n0,1,2\n1,-1,1\n", "finite"),
        (b"0,1,2\n0,1,2\n1,0,1\n", "labels (-1, 1)"),
    ],
)
def test_a_bad_file_is_named_in_one_line_before_any_work(tmp_path, content, complaint):
    for name in set(FILES.values()) - {"2_eggs.csv"}:
        np.savetxt(tmp_path / name, np.vstack(datasets.load(name)), delimiter=",")
    if content is not None:
        (tmp_path / "2_eggs.csv").write_bytes(content)
    ended = gallery(tmp_path / "out", "--data", tmp_path)
    (line,) = ended.output.splitlines()
    assert ended.exit_code == 1
    assert "2_eggs.csv" in line
    assert complaint in line
    assert not (tmp_path / "out").exists()


def test_a_folder_that_cannot_be_made_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    ended = gallery(tmp_path / "file" / "out")
    assert ended.exit_code == 1
    assert len(ended.output.splitlines()) == 1


def test_all_text_on_the_page_is_escaped():
    text = '<blink>"'
    entry = Entry(text, text, text, text, text, {text: text}, {text: [text]}, {}, [text], 0.0)
    html = page.render([replace(entry, tables={text: [[text], [text]]})], uses_book_data=False)
    assert "<blink" not in html
    assert "&lt;blink&gt;&quot;" in html


def test_without_matplotlib_the_command_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['matplotlib'] = None; from rosenblatt.cli import main; main()"
    command = [sys.executable, "-c", script, "gallery", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True)
    (line,) = ended.stderr.splitlines()
    assert 'pip install ".[plot]"' in line


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size")
def test_a_full_disk_is_one_line_that_names_the_picture(tmp_path):
    script = """if True:
        import resource
        from rosenblatt.cli import main
        import rosenblatt.gallery
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        main()
    """
    command = [sys.executable, "-B", "-c", script, "gallery", tmp_path]
    ended = subprocess.run(command, capture_output=True, text=True)
    (line,) = ended.stderr.splitlines()
    assert "perceptron_1.png" in line and "Free some space" in line
    assert not [*tmp_path.iterdir()]
