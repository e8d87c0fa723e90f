"""The step table: every command that has a Nextflow module and an image."""

from steps import phylotune, study, tree_update

UNWRAPPED_COMMANDS = {"demo"}

# The examples run in this order, so each step comes after those whose outputs its example reads.
STEPS = [*tree_update.STEPS, *phylotune.STEPS, *study.STEPS]
