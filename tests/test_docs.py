"""Every ```sh and ```python block of the docs runs, a page at a time, beside the demo's output.

What needs hardware, a screen or a download is fenced as ```console or ```py.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rtbss.cli.main import COMMANDS
from rtbss.methods.table import load_method
from tests.support.command import rtbss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "recordings" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert rtbss("demo", "--no-gui", "-o", folder).code == 0
    return folder


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            shell = ["bash", "-euo", "pipefail", "-c", code]
            done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
            assert done.returncode == 0, f"{code}\n{done.stderr.decode(errors='replace')}"


def test_links_lead_to_files_and_headings():
    def leads_somewhere(page, file, anchor):
        target = page.parent / file if file else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    pattern = r"\]\(([\w./-]*)(?:#([\w-]+))?\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, page.read_text("utf-8"))]
    assert links
    assert [link for link in links if not leads_somewhere(*link)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_every_option(name):
    flags = re.findall(
        r"^  (?:-\w, )?(--[\w-]+)", rtbss(name, "--help").out.partition("Each method's")[0], re.MULTILINE
    )
    manual = "".join(page.read_text("utf-8") for page in PAGES if "method" not in page.name)
    documented = set(re.findall(r"--[\w-]+", manual))
    own = {"--" + option.replace("_", "-") for option in load_method("auto").options}
    assert set(flags) - own <= documented
