import subprocess
import sys

import pytest

from rtbss.cli.main import COMMANDS
from rtbss.methods.table import METHODS
from rtbss.text import parse_channels, parse_ranges
from tests.support.command import rtbss


def test_help_and_import_load_nothing_heavy():
    code = "import sys, rtbss.cli.main as m; m.run(['--help']); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split())
    assert loaded >= {"rtbss", *COMMANDS}
    assert not loaded & {"numpy", "numba", "sounddevice", "PyQt5"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert rtbss(name, "--help").out.startswith(f"Usage: rtbss {name}")
    assert rtbss("help", name) == rtbss("--help", name) == rtbss(name, "-h")


def test_methods_and_their_options_are_listed():
    assert [line.split()[0] for line in rtbss("methods").out.splitlines()] == list(METHODS)
    assert "--frame-ms" in rtbss("separate", "--help").out
    for name in METHODS:
        outcome = rtbss("separate", f"--method={name}", "--help")
        assert outcome.code == 0
        assert name in ("auto", "stream") or f"({name})" in outcome.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("seperate", "seperate"),
        ("separate a.wav", "-o"),
        ("separate a.wav -o -", "--stdout"),
        ("separate a.wav -o out --channels 0-3", "--channels"),
        ("separate a.wav -o out --channels 1-99999999999", "--channels"),
        ("separate a.wav -o out --latency 4", "8 to 2000"),
        ("separate a.wav -o out --rate 100", "100 Hz"),
        ("separate a.wav -o out --sources many", "--sources"),
        ("separate a.wav -o out --method nowhere:f", "nowhere"),
        ("separate a.wav -o out --method stream --iterations 3", "--iterations"),
    ],
)
def test_a_bad_command_line_gets_one_line(words, cause):
    assert cause in rtbss(*words.split()).complaint


def test_lists_and_ranges():
    assert parse_channels("3, 5-8", "") == (3, 5, 6, 7, 8)
    assert parse_ranges("-20--5,350-10.5", "") == ((-20, -5), (350, 10.5))
