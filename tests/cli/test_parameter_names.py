"""The library names parameters in its messages, and the command line shows them as options."""

import ast
import re

import pytest

import cladeweave as cw
from cladeweave.cli.main import cladeweave
from support import ROOT, assert_input_error, write_file

PACKAGE_DIRECTORY = ROOT / "tools/cladeweave"


def parse_modules(*excluded_packages):
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        if path.relative_to(PACKAGE_DIRECTORY).parts[0] not in excluded_packages:
            yield path, ast.parse(path.read_text())


def get_command_parameters():
    commands = [cladeweave.get_command(None, name) for name in cladeweave.list_commands(None)]
    return [parameter for command in commands for parameter in command.params]


def test_one_error_names_a_parameter_in_python_and_an_option_on_the_command_line(
    reference_directory, reference_sequences, tmp_path
):
    sequence = next(iter(reference_sequences.values()))
    query_path = write_file(tmp_path / "queries.fasta", [("sample", sequence), ("sample", sequence[20:])])
    stderr = assert_input_error(
        "place", "--reference", reference_directory, "--queries", query_path, "--out", tmp_path / "p"
    )
    assert "--on-duplicate longest" in stderr
    with pytest.raises(cw.InputError, match="`on_duplicate='longest'`") as error:
        cw.place_sequences(reference_directory, query_path)
    assert "--" not in str(error.value).replace(str(query_path), "")


def test_every_parameter_in_a_message_has_an_option():
    option_names = {parameter.name for parameter in get_command_parameters()}
    names = set()
    for _, module in parse_modules("api"):
        for node in ast.walk(module):
            is_format_call = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "format_parameter"
            if is_format_call and isinstance(node.args[0], ast.Constant):
                names.add(node.args[0].value)
    assert len(names) > 10
    assert names - option_names == set()


def test_no_library_error_spells_out_an_option():
    flags = {flag for parameter in get_command_parameters() for flag in parameter.opts if flag.startswith("--")}
    violations = []
    for path, module in parse_modules("cli"):
        for node in ast.walk(module):
            if isinstance(node, ast.Raise):
                mentioned_flags = flags.intersection(re.findall(r"--[a-z-]+", ast.unparse(node)))
                violations += [f"{path.name}:{node.lineno} {flag}" for flag in mentioned_flags]
    assert violations == []
