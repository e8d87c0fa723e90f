"""The manual's examples run, and print what the manual shows."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cladeweave as cw
from support import ROOT, read_table, require_resource


def extract_code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def parse_transcript(block):
    """Return the pairs of a command and its output in a `console` block. A command starts with "$ "."""
    return re.findall(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def assert_transcripts_match(page, directory):
    """Run the commands of a page in `directory`, and return their number."""
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": search_path, "LC_ALL": "C.UTF-8"}
    steps = [step for block in extract_code_blocks(page, "console") for step in parse_transcript(block)]
    for command, expected_output in steps:
        result = subprocess.run(
            ["bash", "-c", command],
            cwd=directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stdout
        assert re.sub(r"\t+\n", "\n", result.stdout) == expected_output, command
    return len(steps)


def test_tutorial_prints_what_it_shows(tmp_path):
    assert assert_transcripts_match("docs/tutorial.md", tmp_path) > 10


def test_python_guide_prints_what_it_shows(tmp_path, monkeypatch):
    require_resource(shutil.which("mafft") and shutil.which("fasttree"), "MAFFT or FastTree")
    assert_transcripts_match("docs/python.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    source = "\n".join(extract_code_blocks("docs/python.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(source, {}, "python.md", None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted > 20
    assert result.failed == 0


def test_example_of_the_update_page_runs(data_directory, reference_directory, update_directory, tmp_path):
    shutil.copytree(reference_directory, tmp_path / "ref")
    shutil.copy(data_directory / "queries.fasta", tmp_path / "new.fasta")
    [source] = extract_code_blocks("docs/update.md", "python")
    result = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True, check=True)
    expected = [(call["id"], call["taxon"]) for call in read_table(update_directory / "calls.tsv")]
    assert result.stdout == f"{expected}\n"


def test_example_of_the_readme_runs(data_directory, tmp_path):
    for name in ("tree.nwk", "taxonomy.tsv"):
        shutil.copy(data_directory / name, tmp_path)
    shutil.copy(data_directory / "aligned/marker1.fasta", tmp_path / "rbcL.fasta")
    shutil.copy(data_directory / "queries.fasta", tmp_path / "new.fasta")
    [source] = extract_code_blocks("README.md", "python")
    result = subprocess.run([sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "[30 rows x " in result.stdout


def test_api_reference_lists_every_public_name():
    documented_names = re.findall(r"^\.\. auto\w+:: (\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(cw.__all__) - set(documented_names) == set()
