"""Reads FASTA, FASTQ, GenBank, EMBL, PHYLIP, Stockholm, Clustal and NEXUS sequences, and formats FASTA."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError
from cladeweave.io.match_dots import expand_match_dots
from cladeweave.io.text import decode_text, get_only_file, list_sequence_files, open_sequence_files

# Each key is a pattern for the start of a file. Its value lists the Biopython formats to try, in order.
_BIOPYTHON_FORMATS_BY_SIGNATURE = {
    r"@": ["fastq"],
    r"LOCUS\s": ["genbank"],
    r"ID   ": ["embl"],
    r"# STOCKHOLM": ["stockholm"],
    r"(?i)#NEXUS": ["nexus"],
    r"CLUSTAL": ["clustal"],
    r"\d+[ \t]+\d+": ["phylip-relaxed", "phylip", "phylip-sequential"],
}
# Concatenated files keep their byte-order marks, and an editor may indent a header.
_FASTA_HEADER_START = re.compile(r"\n[ \t\ufeff]*>")
_FASTA_COMMENT_LINE = re.compile(r"^;.*", re.MULTILINE)
# A line of two integers, in any spelling that `int` accepts. `[^\S\n]` is whitespace within the line.
_PHYLIP_HEADER = re.compile(
    r"""
    ^ [^\S\n]* [+]? (?P<sequence_count> [\d_]+ )
    [^\S\n]+ [+]? [\d_]+ [^\S\n]* $  # the number of columns
    """,
    re.VERBOSE | re.MULTILINE,
)
# XMFA is FASTA in which a line that starts with "=" closes each alignment block. Mauve starts it with comments.
_XMFA_BLOCK_END = re.compile(r"^=.*", re.MULTILINE)
_XMFA_SIGNATURE = "#FormatVersion"
_XMFA_TAIL_LENGTH = 1000
# Biopython rejects valid commands in these NEXUS blocks, none of which holds sequences.
_NEXUS_SETTINGS_BLOCK = re.compile(
    r"\bbegin\s+(?:sets|assumptions|codons|mrbayes|paup)\s*;.*?(?:\bend(?:block)?\s*;|\Z)", re.IGNORECASE | re.DOTALL
)
# Biopython rejects dots in PHYLIP, so they are replaced while it parses. Decoded text never contains this character.
_DOT_PLACEHOLDER = "\0"
# GenBank's value for an unknown organism.
_MISSING_ORGANISM = "."
_MAX_DISPLAYED_LINE_LENGTH = 60
_MAX_PARSER_MESSAGE_LENGTH = 200


def read_sequences(path: Path) -> list[SequenceRecord]:
    """Return the records of a sequence file. The format is detected from the content, not from the file's name.

    The characters of a sequence are not validated until it is encoded.

    Raises:
        InputError: The file is unreadable, malformed or empty, or a record has no name.
    """
    file = get_only_file(open_sequence_files(path), path)
    return parse_sequences(decode_text(file), file.path)


def parse_sequences(text: str, path: Path) -> list[SequenceRecord]:
    """Return the records in the text of the file at `path`, as `read_sequences` does."""
    text = text.lstrip()
    if not text:
        raise InputError(f"{path}: the file is empty; give a file of sequences")
    is_fasta = text.startswith((">", ";", _XMFA_SIGNATURE))
    records = list(_parse_fasta(text, path)) if is_fasta else _parse_with_biopython(text, path)
    if not records:
        raise InputError(f"{path}: no sequences found; give a FASTA file")
    for record_number, record in enumerate(records, 1):
        if not record.header:
            raise InputError(f"{path}: record {record_number} has no name; add a name after its '>'")
    return expand_match_dots(records)


def read_sequence_files(paths: Iterable[Path]) -> list[SequenceRecord]:
    """Return the records of every file in `paths`, and of the sequence files in every directory or archive there."""
    records = []
    for path in list_sequence_files(paths):
        files = open_sequence_files(path)
        while files:  # each file's bytes are released before its text is parsed
            file_path = files[0].path
            records += parse_sequences(decode_text(files.pop(0)), file_path)
    return records


def _parse_fasta(text: str, path: Path) -> Iterator[SequenceRecord]:
    source = str(path)
    if "\n=" in text[-_XMFA_TAIL_LENGTH:]:
        text, block_count = _XMFA_BLOCK_END.subn("", text)
        if block_count > 1:
            raise InputError(f"{path}: an XMFA file of {block_count:,} alignment blocks; save each block as a file")
    for entry in _FASTA_HEADER_START.split("\n" + text)[1:]:
        header, _, body = entry.partition("\n")
        if ";" in body:
            body = _FASTA_COMMENT_LINE.sub("", body)
        yield SequenceRecord(header.strip(), "".join(body.split()), source)


def _parse_with_biopython(text: str, path: Path) -> list[SequenceRecord]:
    from Bio import SeqIO  # slow to import, and most input is FASTA

    format_names = _detect_formats(text, path)
    _check_completeness(text, format_names, path)
    if "phylip" in format_names:
        text = text.replace(".", _DOT_PLACEHOLDER)
    elif "nexus" in format_names:
        text = _NEXUS_SETTINGS_BLOCK.sub("", text)
    error_messages = []
    for format_name in format_names:
        records = []
        try:
            with warnings.catch_warnings(action="ignore"):
                for record in SeqIO.parse(io.StringIO(text.rstrip() + "\n"), format_name):
                    header = record.description if format_name == "fastq" else record.id
                    records.append(convert_biopython_record(record, header, str(path)))
        except Exception as error:  # Biopython's parsers raise many exception classes, including AssertionError
            message = str(error).replace(_DOT_PLACEHOLDER, ".")
            error_messages.append(" ".join(message.split())[:_MAX_PARSER_MESSAGE_LENGTH])
        else:
            return list(map(_restore_dots, records)) if "phylip" in format_names else records
    raise InputError(f"{path}: not valid {format_names[0]} ({error_messages[0]}); export it again, or as FASTA")


def _restore_dots(record: SequenceRecord) -> SequenceRecord:
    header = record.header.replace(_DOT_PLACEHOLDER, ".")
    return SequenceRecord(header, record.sequence.replace(_DOT_PLACEHOLDER, "."), record.source)


def _detect_formats(text: str, path: Path) -> list[str]:
    for signature, format_names in _BIOPYTHON_FORMATS_BY_SIGNATURE.items():
        if re.match(signature, text):
            return format_names
    first_line = text[:_MAX_DISPLAYED_LINE_LENGTH].partition("\n")[0]
    raise InputError(f"{path}: starts with {first_line!r}, which matches no sequence format; FASTA starts with '>name'")


def _check_completeness(text: str, format_names: Sequence[str], path: Path) -> None:
    """Raise `InputError` for the truncated files that Biopython does not reject."""
    if format_names[0] in ("genbank", "embl") and not text.rstrip().endswith("//"):
        raise InputError(f"{path}: the last record has no closing '//'; download the file again")
    if "phylip" in format_names:
        # Biopython loops over the declared count even after the end of the file. The numbers of digits are compared,
        # because the count may be too long for `int`.
        max_digit_count = len(str(text.count("\n")))
        if any(len(header["sequence_count"]) > max_digit_count for header in _PHYLIP_HEADER.finditer(text)):
            raise InputError(f"{path}: the PHYLIP header declares more sequences than there are lines; export it again")


def convert_biopython_record(record: Any, header: str, source: str) -> SequenceRecord:
    """Return a Biopython record as a `SequenceRecord`, with its organism and lineage annotations.

    Args:
        record: A `Bio.SeqRecord.SeqRecord`.
        header: The header to give the result.
        source: The file or parameter that `record` came from, for error messages.
    """
    organism = record.annotations.get("organism", "")
    return SequenceRecord(
        header=header.strip(),
        sequence=str(record.seq) if record.seq.defined else "",  # some GenBank records only list contigs
        source=source,
        annotated_organism="" if organism == _MISSING_ORGANISM else organism,
        annotated_lineage=tuple(record.annotations.get("taxonomy", ())),
    )


def format_fasta(records: Iterable[tuple[str, str]]) -> str:
    """Return (header, sequence) pairs as FASTA, with each sequence on one line."""
    return "".join(f">{header}\n{sequence}\n" for header, sequence in records)
