"""Values that several parts of the step table share."""

from steps.records import OutputFile

PHYLOTUNE_DOI = "10.1038/s41467-025-61684-3"

REPORT_FILES = (OutputFile("metrics.json"), OutputFile("report.html"))
PLOTTED_REPORT_FILES = (*REPORT_FILES, OutputFile("plots/*.png", optional=True))

QUERY_ARGUMENTS = "--reference build --queries queries.fasta"
TREE_AND_TAXONOMY_ARGUMENTS = "--tree tree.nwk --taxonomy taxonomy.tsv"
