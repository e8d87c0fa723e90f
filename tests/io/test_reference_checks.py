"""The keys and columns of a reference's checks, which are a stored format."""

import json

from cladeweave.core.reference_checks import (
    MarkerSummary,
    MislabelledSequence,
    NonMonophyleticTaxon,
    RankAccuracy,
    ReferenceChecks,
)
from cladeweave.io.reference_checks import write_reference_checks
from support import read_directory

# The records are built positionally, so that renaming their fields cannot change this file.
CHECKS = ReferenceChecks(
    12,
    [MarkerSummary("rbcL", 11, 600, "given", ["short"], ["reversed"])],
    ["no tip"],
    ["no sequence"],
    ["no lineage"],
    {"rbcL": [RankAccuracy("genus", 9, 0.75, 0, None, 1, 0, "not tested")]},
    [NonMonophyleticTaxon("genus", "Pteris", 3, 5, 2, "a, b")],
    [MislabelledSequence("c", "rbcL", "genus", "Pteris", "Adiantum", 0.99, "d")],
)


def test_json_keys(tmp_path):
    write_reference_checks(CHECKS, tmp_path)
    actual = json.loads((tmp_path / "checks.json").read_text())
    assert actual.pop("markers") == [
        {
            "name": "rbcL",
            "sequences": 11,
            "columns": 600,
            "alignment": "given",
            "too_short": ["short"],
            "reversed": ["reversed"],
        }
    ]
    assert actual.pop("accuracy")["rbcL"][0]["named_when_known"] == 0.75
    assert actual.pop("non_monophyletic")[0]["members"] == 3
    assert actual.pop("likely_mislabelled")[0]["suggested"] == "Adiantum"
    assert actual == {
        "members": 12,
        "sequences_without_tip": ["no tip"],
        "tips_without_sequence": ["no sequence"],
        "without_lineage": ["no lineage"],
    }


def test_tsv_columns(tmp_path):
    write_reference_checks(CHECKS, tmp_path)
    actual = read_directory(tmp_path)
    assert actual["accuracy.tsv"] == (
        b"marker\trank\tknown_trials\tnamed_when_known\tnovel_trials\tovercalled_when_novel\ttaxa\tnovel_taxa\tnote\n"
        b"rbcL\tgenus\t9\t0.75\t0\t\t1\t0\tnot tested\n"
    )
    assert actual["non_monophyletic.tsv"] == (
        b"rank\ttaxon\tmembers\tenclosing_tips\tintruders\texample_intruders\ngenus\tPteris\t3\t5\t2\ta, b\n"
    )
    assert actual["likely_mislabelled.tsv"] == (
        b"id\tmarker\trank\tlabelled\tsuggested\tconfidence\tnearest\nc\trbcL\tgenus\tPteris\tAdiantum\t0.99\td\n"
    )
