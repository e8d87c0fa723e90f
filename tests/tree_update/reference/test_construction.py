"""Building a reference from records that have no file."""

import re

import pytest

from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.errors import InputError
from cladeweave.io.newick import parse_newick
from cladeweave.io.reference import read_reference
from cladeweave.tree_update.reference.construction import construct_reference

TREE = parse_newick("(a,b,c);")
TAXONOMY = Taxonomy(("genus",), {"a": ("G",), "b": ("G",)})


@pytest.mark.parametrize(
    ("headers", "tree", "taxonomy", "allow_unmatched", "expected_message"),
    [
        (["a", "x"], TREE, None, False, "or use `allow_unmatched=True` to omit these records"),
        (["x"], TREE, None, True, "no record of the marker 'rbcL' ('x') matches a tip of `tree`"),
        (["a", "x"], None, TAXONOMY, False, "no row of `taxonomy` matches the records 'x'"),
        (["a", "a"], TREE, None, False, "more than one record is 'a'"),
        (["a"], None, None, False, "give `tree`, `taxonomy` or both"),
    ],
)
def test_errors_name_source_and_parameters(headers, tree, taxonomy, allow_unmatched, expected_message):
    records = [SequenceRecord(header, "ACGT" * 20, "sequences['rbcL']") for header in headers]
    with pytest.raises(InputError, match=re.escape(expected_message)) as error:
        construct_reference({"rbcL": records}, tree, taxonomy, allow_unmatched=allow_unmatched)
    assert str(error.value).startswith("sequences['rbcL']: ")


def test_reference_repr(reference_directory):
    assert repr(read_reference(reference_directory)) == "<Reference: 120 tips, 2 markers, 4 ranks>"
