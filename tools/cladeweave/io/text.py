"""Finds input files and reads them as text, whether they are plain, compressed or archived, files or pipes."""

import io
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from xopen import xopen

from cladeweave.errors import InputError, format_names

MAX_FILE_SIZE = 4 * 2**30
"""The limit in bytes, which applies both before and after decompression."""

_MAX_SINGLE_PASS_SIZE = 2**27
_BLOCK_SIZE = 2**22
_COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip")
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ENCRYPTION_FLAG = 0x1
_WORKBOOK_MEMBER_NAME = "xl/workbook.xml"
# A QIIME 2 artifact has one root directory, with this file, a directory "data" and the provenance.
_ARTIFACT_METADATA_NAME = re.compile(r"(?P<root>[0-9a-f-]{36})/metadata\.yaml")
_SEQUENCE_FILE_NAME = re.compile(
    r"""
    [^.] .*  # not a hidden file
    \. (?: fa | fas | fst | fsa | fna | ffn | afa | mfa | fasta | fq | fastq | aln | gb | gbk | gbff | embl
         | phy | phylip | sto | stk | nex | nexus | dat )
    (?: \. (?: gz | bgz | bz2 | xz | zst ) )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


class InputFile(NamedTuple):
    """The decompressed content of a file or of an archive's member.

    Attributes:
        path: The file's path. If an archive has several members, it is the archive's path joined with the member's.
        content: The bytes.
        is_workbook: Whether `content` is an xlsx workbook.
    """

    path: Path
    content: bytes
    is_workbook: bool = False


def read_text(path: Path) -> str:
    """Return the text of `read_file`'s result, as `decode_text` decodes it."""
    return decode_text(read_file(path))


def read_file(path: Path) -> InputFile:
    """Return the content of a file, or of the only member of a zip archive or QIIME 2 artifact.

    Raises:
        InputError: `read_files` rejects the file, or it is an archive of several files.
    """
    return get_only_file(read_files(path), path)


def get_only_file(files: Sequence[InputFile], path: Path) -> InputFile:
    """Return the only element of `files`, or raise `InputError` for the archive at `path` if there are several."""
    if len(files) > 1:
        names = format_names(file.path.name for file in files)
        raise InputError(f"{path}: the archive holds more than one file ({names}); extract the one to use")
    return files[0]


def read_files(path: Path) -> list[InputFile]:
    """Return the content of a file, or of each member of a zip archive or QIIME 2 artifact, sorted by name.

    Raises:
        InputError: The file is unreadable, exceeds `MAX_FILE_SIZE`, cannot be decompressed or is an empty archive.
    """
    try:
        content = _decompress_content(_read_bytes(path), path)
        return _extract_archive(content, path) if content.startswith(_ZIP_SIGNATURES) else [InputFile(path, content)]
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}; give a readable file") from None
    except InputError, MemoryError:
        raise
    except Exception as error:  # each decompressor has its own exception classes
        raise InputError(f"{path}: corrupt or truncated ({error}); copy or download it again") from None


def decode_text(file: InputFile) -> str:
    """Return the text of a UTF-8 or UTF-16 file, without a byte-order mark and with Unix line endings.

    Raises:
        InputError: The file is binary or has another encoding.
    """
    if file.is_workbook:
        raise InputError(f"{file.path}: an Excel workbook is accepted only as a table; give a plain text file")
    try:
        text = file.content.decode(json.detect_encoding(file.content))
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{file.path}: line {line_number} is not UTF-8 text; save the file as plain text in UTF-8"
        ) from None
    return _normalise_text(text, file.path)


def decode_table_text(file: InputFile) -> str:
    """As `decode_text`, but also accept Windows-1252, in which Excel saves CSV."""
    from bs4.dammit import UnicodeDammit  # slow to import, and most commands read no table

    text = UnicodeDammit(file.content, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
    return _normalise_text(text or "", file.path)


def _normalise_text(text: str, path: Path) -> str:
    """Return `text` with Unix line endings, or raise `InputError` if it came from a binary file."""
    if "\0" in text:
        raise InputError(f"{path}: contains NUL bytes, so it is not UTF-8 text; save the file as plain text in UTF-8")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def _extract_archive(content: bytes, path: Path, previous_size: int | None = None) -> list[InputFile]:
    """Return the data files of a zip archive.

    Args:
        content: The archive.
        path: Its path.
        previous_size: For a member of another archive, the bytes extracted so far. Its own members are not opened.
    """
    from zipfile import ZipFile

    with ZipFile(io.BytesIO(content)) as archive:
        # ZipFile truncates a member at its declared size, so the declared sizes are an upper bound.
        _check_file_size((previous_size or 0) + sum(member.file_size for member in archive.infolist()), path)
        if _WORKBOOK_MEMBER_NAME in archive.namelist():
            return [InputFile(path, content, is_workbook=True)]
        if previous_size is not None:
            raise InputError(f"{path}: the archive holds another archive; extract it")
        member_names = _select_data_members(archive.namelist())
        files: list[InputFile] = []
        total_size = 0
        for name in member_names:
            if archive.getinfo(name).flag_bits & _ZIP_ENCRYPTION_FLAG:
                raise InputError(f"{path}: the archive is encrypted; extract it")
            buffer = io.BytesIO()
            with archive.open(name) as stream:
                shutil.copyfileobj(stream, buffer)
            member_path = path / name.lstrip("/") if len(member_names) > 1 else path
            member_content = _decompress_content(buffer.getvalue(), member_path)
            if member_content.startswith(_ZIP_SIGNATURES):
                files += _extract_archive(member_content, member_path, total_size)
            else:
                files.append(InputFile(member_path, member_content))
            total_size += len(member_content)
            _check_file_size(total_size, path)
    if not files:
        raise InputError(f"{path}: the archive holds no files; give one that does")
    return files


def _select_data_members(member_names: Sequence[str]) -> list[str]:
    """Return the sorted `member_names` without directories, hidden files and a QIIME 2 artifact's metadata."""
    metadata_match = next(filter(None, map(_ARTIFACT_METADATA_NAME.fullmatch, member_names)), None)
    prefix = f"{metadata_match['root']}/data/" if metadata_match else ""
    file_names = {name for name in member_names if name.startswith(prefix) and not name.endswith("/")}
    return sorted(name for name in file_names if not PurePosixPath(name).name.startswith("."))


def _check_file_size(byte_count: int, path: Path) -> None:
    if byte_count > MAX_FILE_SIZE:
        raise InputError(f"{path}: over the limit of {MAX_FILE_SIZE // 2**30} GiB per file; split it")


def _read_bytes(path: Path) -> bytes:
    content = io.BytesIO()
    with path.open("rb") as file:
        _check_file_size(path.stat().st_size, path)
        while content.write(file.read(_BLOCK_SIZE)):
            _check_file_size(content.tell(), path)  # the size of a pipe is not known in advance
    return content.getvalue()


def _decompress_content(content: bytes, path: Path) -> bytes:
    # Given a stream with no name, xopen detects the format from the content, which suits pipes and Galaxy's .dat files.
    with xopen(io.BytesIO(content), "rb", threads=0) as stream:
        first_block = stream.read(_MAX_SINGLE_PASS_SIZE)
        total_size = len(first_block)
        _check_file_size(total_size, path)
        # The remainder is measured and discarded, so that a file over the limit does not fill the memory.
        while block := stream.read(_BLOCK_SIZE):
            total_size += len(block)
            _check_file_size(total_size, path)
    if total_size == len(first_block):
        return first_block
    with xopen(io.BytesIO(content), "rb", threads=0) as stream:
        return stream.read()


def open_sequence_files(path: Path) -> list[InputFile]:
    """As `read_files`, but of an archive's several members return only those with a sequence format's suffix."""
    files = read_files(path)
    if len(files) == 1:
        return files
    sequence_files = [file for file in files if _SEQUENCE_FILE_NAME.fullmatch(file.path.name)]
    if not sequence_files:
        raise InputError(
            f"{path}: the archive holds no sequence files (such as .fasta, .fna or .gb); extract the files to use"
        )
    return sequence_files


def list_sequence_files(paths: Iterable[Path]) -> list[Path]:
    """Return `paths`, with each directory replaced by its files that have a sequence format's suffix, sorted by name.

    Raises:
        InputError: A directory holds no such file.
    """
    file_paths = []
    for path in paths:
        if not path.is_dir():
            file_paths.append(path)
            continue
        matching_paths = sorted(entry for entry in path.iterdir() if _SEQUENCE_FILE_NAME.fullmatch(entry.name))
        if not matching_paths:
            raise InputError(
                f"{path}: the directory holds no sequence files (such as .fasta, .fna or .gb); "
                "give the paths of the files instead"
            )
        file_paths += matching_paths
    return file_paths


def strip_format_suffixes(path: Path) -> str:
    """Return a file's name without its format: `rbcL` for `rbcL.aln.fasta.gz`, and `GCF_1.2` for `GCF_1.2.fna`."""
    is_compressed = path.suffix.lower() in _COMPRESSION_SUFFIXES
    uncompressed_path = Path(path.stem if is_compressed else path.name)
    has_version_suffix = uncompressed_path.suffix[1:].isdigit()
    name = uncompressed_path.name if has_version_suffix else uncompressed_path.stem
    return name.removesuffix(".aln")
