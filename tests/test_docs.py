"""Runs the examples of each page, in order, as a reader would in a fresh checkout."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

from stratcore.flows import cli
from stratcore.flows.cli.arguments import parser
from stratcore.flows.serving.job_files import read_job_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_command(words, monkeypatch):
    if words[1] in ("serve", "pages") or "--dask" in words:  # these have tests of their own
        return parser(words[1:2]).parse_args(words[1:])
    monkeypatch.setattr(sys, "argv", words)
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert not ended.value.code, words


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, prefect_server, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    if "mvad.csv" in page.read_text():
        Path("mvad.csv").symlink_to(request.getfixturevalue("shared") / "data/sequences/mvad.csv")
    if "stratcore tree --response table-dada2.qza" in page.read_text():
        public = request.getfixturevalue("shared") / "data"
        shutil.copytree(public / "qiime2", ".", dirs_exist_ok=True)
        Path("sample-metadata.tsv").symlink_to(public / "formats/qiime2_sample_metadata.tsv")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
        elif language == "toml":
            Path("jobs.toml").write_text(code)
            assert read_job_file(Path("jobs.toml"))
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("sed "):
                    subprocess.run(shlex.split(line, comments=True), check=True)
                elif line.startswith("stratcore "):
                    run_command(shlex.split(line, comments=True), monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", re.sub(r"`[^`]*`", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
