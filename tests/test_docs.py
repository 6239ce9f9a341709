"""Every example in the README and the docs runs, and every link in them leads somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest

import selfdual as sd
from selfdual.views import meanings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def write_a_readers_own_files():
    rows = [f"{i},{i % 3},{i % 5},{i % 7},1.5,{'abc'[i % 3]}" for i in range(30)]
    Path("flowers.csv").write_text("\n".join(["id,a,b,c,d,species", *rows]))
    Path("new.csv").write_text("a,b,c,d\n1,2,3,1.5\n")
    sd.export_onnx(sd.load("4-8-3"), "model.onnx")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "net", raising=False)
    write_a_readers_own_files()
    namespace, printed = {"__name__": "example"}, ""
    for language, name, text in BLOCK.findall(page.read_text("utf-8")):
        if name:
            Path(name).write_text(text, "utf-8")
        elif language == "python":
            if "import torch" in text:
                pytest.importorskip("torch")
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "toml" and page.name == "hardware.md":
            Path("chip.toml").write_text(text, "utf-8")
            assert cli("simulate", "4-8-3", "--hardware", "chip.toml").status == 0
        elif language == "text" and page.name in ("README.md", "tutorial.md"):
            shown = [line.split() for line in printed.splitlines()]
            assert all(line.split() in shown for line in text.splitlines()), printed
        elif language == "sh" and "dask" not in text:  # the cluster has a test of its own
            for line in re.findall(r"^selfdual (.*)", text, re.MULTILINE):
                unrouted = line.replace(" --route", "")  # which takes minutes
                status, printed, message = cli(*shlex.split(unrouted, comments=True))
                assert status == 0, f"{line}: {message}"


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("reports/*.md"))], ids=lambda p: p.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_python_page_has_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs/python.md").read_text("utf-8")))
    assert set(sd.__all__) - words == set()


def test_pages_and_docs_explain_in_the_same_words():
    model = (ROOT / "docs/model.md").read_text("utf-8")
    lines = [*meanings.CONSTRUCTIONS.values(), *(row.meaning for row in meanings.FIGURES.values())]
    assert [line for line in lines if line not in model] == []
