"""Example flags and evidence, for the tests of the files and pages that show them."""

from dataclasses import replace

from cladeweave.core.call import Call
from cladeweave.core.screening import ChimeraEvidence, MarkerEvidence

CLEAN_EVIDENCE = MarkerEvidence(
    marker="rbcL",
    record="MN01.1",
    strand="forward",
    start=1,
    end=600,
    bases=600,
    clipped_before=0,
    clipped_after=0,
    spliced_bases=0,
    corrected_indels=0,
    nearest="Pteris_vittata",
    identity=590 / 600,
    coverage=0.5,
    rank="genus",
    taxon="Pteris",
    confidence=0.97,
)
CHIMERA_EVIDENCE = replace(
    CLEAN_EVIDENCE,
    flags="chimera",
    chimera=ChimeraEvidence(
        left_parent="Pteris_vittata",
        right_parent="<b>Asplenium_nidus",
        breakpoint=200,
        left_identities=(1.0, 0.99, 0.86, 5 / 6, 0.88, 0.85),
        right_identities=(None, 0.87, 1.0, 0.98, None, 1.0),
    ),
)
CLIPPED_EVIDENCE = replace(CLEAN_EVIDENCE, start=34, end=633, clipped_before=33, clipped_after=21, flags="clipped")
CONFLICTING_EVIDENCE = MarkerEvidence(
    marker="atpB",
    record="=record",
    strand="reverse",
    start=900,
    end=120,
    bases=450,
    clipped_before=5,
    clipped_after=6,
    spliced_bases=70,
    corrected_indels=2,
    nearest="Salix_alba",
    identity=0.9,
    coverage=1.0,
    flags="marker_conflict",
)
CHIMERA_CALL = Call(
    id="chimeric", status="rejected", reason="a chimera of two families", flags="chimera", evidence=(CHIMERA_EVIDENCE,)
)


def add_example_flags(calls):
    """Return `calls` with example flags and evidence in place of their own, and then `CHIMERA_CALL`.

    The first call has a conflict, the second has only routine flags, and the others have no flag.
    """
    conflicting_call, routine_call, *other_calls = calls
    return [
        replace(conflicting_call, flags="marker_conflict;clipped", evidence=(CLIPPED_EVIDENCE, CONFLICTING_EVIDENCE)),
        replace(routine_call, flags="identical_to_tip;clipped", evidence=(CLIPPED_EVIDENCE,)),
        *(replace(call, flags="", evidence=(CLEAN_EVIDENCE,)) for call in other_calls),
        CHIMERA_CALL,
    ]
