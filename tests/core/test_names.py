import pytest

from cladeweave.core.names import normalise_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Lemur_catta", "Lemur_catta"),
        ("Lemur catta", "Lemur_catta"),
        ("Lemur__catta", "Lemur_catta"),
        ("Lemur\tcatta\n", "Lemur_catta"),
        ("Lemur\N{NO-BREAK SPACE}catta", "Lemur_catta"),
        ("Zoe\N{COMBINING DIAERESIS}", "Zo\N{LATIN SMALL LETTER E WITH DIAERESIS}"),
        ("", ""),
    ],
)
def test_normalise_name(name, expected):
    assert normalise_name(name) == expected
