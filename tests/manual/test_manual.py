"""Runs the examples of the README and the manual, page by page, in a folder of the simulated samples.

A `sh` or `python` block is run, and a `text` block straight after it is output that it must print, apart from the
figures. A comment on the line above a block changes that:

    <!-- file: NAME -->         the block is saved under that name
    <!-- not run: REASON -->    its commands' flags and its imports are only checked

In a `sh` block, a line such as `# acme` gives the commands below it that party's home.
"""

import ast
import io
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stdout
from pathlib import Path

import pytest
import typer
from flows.driving import LIFTWORKS, at_home, command, process, read_until

from liftworks.cli import app

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(
    r"(?:<!-- (?P<mark>file|not run): (?P<about>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<code>.*?)```\n"
    r"(?:\n```text\n(?P<output>.*?)```\n)?",
    re.DOTALL,
)


class Terminal:
    def __init__(self, patch, stack):
        self.patch, self.stack, self.fingerprints, self.names = patch, stack, {}, {"__name__": "example"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])

    def shell(self, code):
        printed = ""
        for line in lines_of(code):
            if party := re.fullmatch(r"# (acme|news)\b.*", line):
                self.patch.setenv("LIFTWORKS_HOME", str(Path(party[1]).absolute()))
            line = re.sub(r"FINGERPRINT_OF_(\w+)", lambda found: self.fingerprints[found[1].lower()], line)
            printed += self.run(shlex.split(line.replace("7431", self.port), comments=True))
        return printed

    def run(self, words):
        match words:
            case []:
                return ""
            case ["liftworks", "party", "serve"]:
                server = self.stack.enter_context(process(*LIFTWORKS, *words[1:], stdout=subprocess.PIPE))
                return read_until(server.stdout, "Serving as")
            case ["liftworks", *arguments]:
                ended = command(*arguments)
                assert ended.code == 0, f"{shlex.join(words)}\n{ended.err}"
                if arguments[:2] == ["party", "init"]:
                    self.fingerprints[arguments[2]] = re.search("[0-9a-f]{64}", ended.out)[0]
                return ended.err + ended.out
            case ["python", script, *_] if script.endswith(".py"):
                self.patch.setattr(sys, "argv", words[1:])
                runpy.run_path(str(ROOT / "examples" / Path(script).name), run_name="__main__")
                return ""
        return subprocess.check_output([sys.executable if word == "python" else word for word in words], text=True)

    def python(self, code):
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, self.names)
        return printed.getvalue()


def lines_of(code):
    return code.replace("\\\n", " ").splitlines()


def check_without_running(language, code):
    if language == "python":
        imports = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Import | ast.ImportFrom)]
        exec("\n".join(map(ast.unparse, imports)), {})
    for line in lines_of(code) if language == "sh" else []:
        for call in re.findall(r"(?:^|[ (]|bin/)liftworks ([a-z][^#&|)]*)", line):
            found, words = typer.main.get_command(app), call.split()
            while hasattr(found, "commands"):
                found = found.commands[words.pop(0)]
            flags = {word.partition("=")[0] for word in words if word.startswith("--")}
            assert flags <= {flag for each in found.params for flag in each.opts}, line


def without_figures(text):
    """Which differ with the machine, and with the brief training here."""
    text = re.sub(r"/\S*/", "", text)
    return " ".join(re.sub(r"[-+\u2212]?\b[0-9a-f]*\d[\w.,:-]*(?<![.,:])", "0", text).split())


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("samples")), pytest.MonkeyPatch.context() as patch:
        Terminal(patch, None).run(["python", "sample_data.py"])
    return folder


@pytest.mark.parametrize("name", PAGES)
def test_the_examples_run_and_print_what_the_page_shows(name, samples, prefect_api, tmp_path, monkeypatch):
    blocks = list(BLOCK.finditer(text := PAGES[name].read_text()))
    assert not [block[0] for block in blocks if not block["language"]]
    if re.search(r"sample_data\.py\n", text):  # it makes its own
        (tmp_path / "work").mkdir()
    else:
        shutil.copytree(samples, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    with at_home(samples.with_name("manual-home")), pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("PREFECT_API_URL", prefect_api)
        terminal = Terminal(patch, stack)
        for block in blocks:
            language, code = block["language"], block["code"]
            if block["mark"] == "file":
                Path(block["about"]).write_text(code)
            elif block["mark"]:
                check_without_running(language, code)
            elif language in ("sh", "python"):
                printed = without_figures(terminal.shell(code) if language == "sh" else terminal.python(code))
                for part in re.split(r"\.\.\.|\n", block["output"] or ""):
                    assert without_figures(part) in printed, f"{code}\n{printed}"


@pytest.mark.parametrize("name", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(name):
    page = PAGES.get(name, ROOT / name)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], path


def test_the_page_of_commands_is_up_to_date():
    made = runpy.run_path(str(ROOT / "docs" / "make_commands.py"))["page"]()
    assert PAGES["commands.md"].read_text() == made, "Run python docs/make_commands.py"
