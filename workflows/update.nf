include { CLADEWEAVE_PLACE } from '../modules/cladeweave/place/main'
include { CLADEWEAVE_INSERT } from '../modules/cladeweave/insert/main'
include { CLADEWEAVE_REPORT } from '../modules/cladeweave/report/main'
include { CLADEWEAVE_UPDATE } from '../modules/cladeweave/update/main'
include { CALLS ; gather ; isTrained ; publishText ; getSampleTable } from './shared'

workflow UPDATE {
    take:
    batches // [meta, [query files]]
    reference // [meta, reference directory]

    main:
    CALLS(batches, reference)
    CLADEWEAVE_PLACE(CALLS.out.shards, reference, getSampleTable())
    def placements = gather(CLADEWEAVE_PLACE.out.placements)
    CLADEWEAVE_INSERT(placements, reference)
    publishText('tree.nwk', CLADEWEAVE_INSERT.out.tree.map { meta, tree -> [meta, tree.text] })
    CLADEWEAVE_REPORT(CLADEWEAVE_INSERT.out.tree.join(CALLS.out.callsAndEvidence).join(placements).map { row -> row + [[]] }, reference)

    emit:
    metrics = CLADEWEAVE_REPORT.out.metrics
    versions = CALLS.out.versions.mix(
        CLADEWEAVE_PLACE.out.versions_cladeweave,
        CLADEWEAVE_INSERT.out.versions_cladeweave,
        CLADEWEAVE_REPORT.out.versions_cladeweave,
    )
}

// Growing a reference requires the entire batch in one task.
workflow GROW {
    take:
    batches
    reference

    main:
    def lineages = params.query_taxonomy ? file(params.query_taxonomy) : []
    CLADEWEAVE_UPDATE(
        batches.combine(reference).map { meta, queries, _meta2, directory -> [meta + [neural: isTrained(directory)], queries, lineages] },
        reference,
        getSampleTable(),
    )

    emit:
    metrics = CLADEWEAVE_UPDATE.out.metrics
    versions = CLADEWEAVE_UPDATE.out.versions_cladeweave
}
