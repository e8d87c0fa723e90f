#!/usr/bin/env nextflow

include { CLADEWEAVE_SIMULATE } from './modules/cladeweave/simulate/main'
include { CLADEWEAVE_BUILD } from './modules/cladeweave/build/main'
include { GROW ; UPDATE } from './workflows/update'
include { PHYLOTUNE } from './workflows/phylotune'
include { STUDY } from './workflows/study'
include { checkParameters ; readSheet ; listOptionalFile ; sanitiseName } from './workflows/inputs'
include { SUMMARISE } from './workflows/summary'

workflow {
    checkParameters()
    def versions = channel.empty()
    def rows = null
    def sequences = null
    def tree = null
    def taxonomy = null
    if (params.simulate && !params.input) {
        def simulated = CLADEWEAVE_SIMULATE([id: 'test']).folder.map { _meta, directory -> directory }
        rows = simulated.map { directory ->
            params.workflow == 'study'
                ? files("${directory.toUriString()}/genomes/*").collect { path -> [path.simpleName, path] }
                : [['simulated', directory.resolve('queries.fasta')]]
        }
        sequences = simulated.map { directory -> [directory.resolve('unaligned')] }
        tree = simulated.map { directory -> [directory.resolve('tree.nwk')] }
        taxonomy = simulated.map { directory -> [directory.resolve('taxonomy.tsv')] }
    }
    else {
        rows = channel.value(readSheet(file(params.input)))
        sequences = channel.value(params.sequences ? files(params.sequences, type: 'any', checkIfExists: true).sort() : [])
        tree = channel.value(listOptionalFile(params.tree))
        taxonomy = channel.value(listOptionalFile(params.taxonomy))
    }

    def result = null
    if (params.workflow == 'study') {
        result = STUDY(rows, tree, taxonomy)
    }
    else {
        def batches = rows.flatMap { allRows ->
            allRows.groupBy { row -> row[0] }.collect { name, batchRows -> [[id: sanitiseName(name), name: name], batchRows.collect { row -> row[1] }] }
        }
        def reference = params.reference ? channel.value([[id: 'reference'], file(params.reference)]) : null
        if (!reference) {
            def markers = sequences.map { paths -> [[id: 'built'], paths] }.combine(tree.map { paths -> [paths] }).first()
            reference = CLADEWEAVE_BUILD(markers, taxonomy.map { paths -> [[:], paths] }).folder
            versions = CLADEWEAVE_BUILD.out.versions_cladeweave
        }
        if (params.workflow == 'phylotune') {
            result = PHYLOTUNE(batches, reference, sequences)
        }
        else {
            result = params.grow.toString().toBoolean() ? GROW(batches, reference) : UPDATE(batches, reference)
        }
    }
    SUMMARISE(result.metrics, versions.mix(result.versions))
}
