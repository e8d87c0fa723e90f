"""A corrupted file gives a result or an InputError, and never another exception."""

from contextlib import suppress

import numpy as np
import pytest

from cladeweave.core.names import parse_record_id
from cladeweave.errors import InputError
from cladeweave.io.calls import read_calls
from cladeweave.io.clades import read_clades
from cladeweave.io.lineages import parse_header_lineage, parse_lineages
from cladeweave.io.matrices import read_embeddings
from cladeweave.io.newick import read_tree
from cladeweave.io.sequences import read_sequences
from cladeweave.io.tables import read_name_pairs
from cladeweave.io.taxonomy import read_taxonomy
from support import write_file


def read_sequences_and_taxonomy(path):
    records = read_sequences(path)
    lineages = {}
    for record in records:
        lineage = parse_header_lineage(record.header)
        if lineage:
            lineages[parse_record_id(record.header) + record.organism] = lineage
    encoded_sequences = [record.encode() for record in records]
    return encoded_sequences, parse_lineages(lineages) if lineages else None


CALLS_TSV = (
    "id\tstatus\treason\trank\ttaxon\tlineage\tconfidence\tnearest\tidentity\tnovel_rank\tmarkers\tstrand\tbases\t"
    "records\tgenus_best\tgenus_confidence\tgenus_novelty\n"
    "q\tok\t\tgenus\tG\tG\t1\ta\t1\t\tm\tforward\t9\tq\tG\t1\t0\n"
)
CLADE_JSON = (
    '{"format":"cladeweave-clade","version":1,"name":"clade1","reference":"x","node":1,"units":["G"],"queries":["q"],'
    '"outgroup":"o","markers":{"m":{"a":{"sequence":"ACG","cigar":"2M1I"}}},"regions":{},"tree":"(a,q,o);"}'
)
READER_AND_TEXT_BY_FORMAT = {
    "fasta": (
        read_sequences_and_taxonomy,
        ">a1 Aus bus;tax=k:K,g:G;\nACGT\n>b|k__K;p__P\nAC-N\n>c Lineage=Root;rootrank;F;family\nAC\n>d A;B;C\nU\n",
    ),
    "fastq": (read_sequences_and_taxonomy, "@a\nACGT\n+\nIIII\n@b\nAC\n+\nII\n"),
    "phylip": (read_sequences_and_taxonomy, "2 4\na ACGT\nb AC-T\n"),
    "nexus": (
        read_tree,
        "#NEXUS\nbegin trees;\ntranslate 1 a, 2 'b c';\ntree t = [&R] ((1[&x={1,2}]:1,2:2e-1)90:1,c);\nend;\n",
    ),
    "ranks": (read_taxonomy, 'Title\nid,Family,clade,genus,notes\na,F,C,G,"x,y"\nb,F,C,,\nc,E,D,H,z\n'),
    "lineages": (read_taxonomy, "Feature ID\tTaxon\na\td__D; p__P; g__\nb\tk__D;p__Q\n"),
    "pairs": (read_name_pairs, "# note\nrecord,sample\na,x\nb,y\n"),
    "embeddings": (lambda path: read_embeddings([path]), "id\tv0\tv1\na\t1\t-2.5\nb\t3e-2\t4\n"),
    "calls": (read_calls, CALLS_TSV),
    "clade": (lambda path: read_clades([path]), CLADE_JSON),
}
SPECIAL_CHARACTERS = "\n\t\r ,;:\"'()[]{}>@#=|_-.0e\ufeff\u00a0\u2028\x1cé"
REPLACEMENTS = [*SPECIAL_CHARACTERS, "", "__", "nan", "99999999999999999999", "null", "\n\n"]
TRIAL_COUNT = 600


def corrupt_text(text, rng):
    """Return `text` with one to four random substrings replaced."""
    for _ in range(rng.integers(1, 5)):
        start = rng.integers(len(text) + 1)
        replacement = REPLACEMENTS[rng.integers(len(REPLACEMENTS))]
        end = start + rng.choice([0, 1, 1, 5, 30])
        text = text[:start] + replacement + text[end:]
    return text


@pytest.mark.parametrize("format_name", READER_AND_TEXT_BY_FORMAT)
def test_corrupted_file_is_read_or_rejected(tmp_path, format_name):
    read_file, valid_text = READER_AND_TEXT_BY_FORMAT[format_name]
    assert read_file(write_file(tmp_path / "file", valid_text))
    rng = np.random.default_rng(0)
    accepted_count = 0
    for _ in range(TRIAL_COUNT):
        with suppress(InputError):
            read_file(write_file(tmp_path / "file", corrupt_text(valid_text, rng)))
            accepted_count += 1
    assert 0 < accepted_count < TRIAL_COUNT
