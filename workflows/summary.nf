// Writes custom content for MultiQC, and the versions of the tools that ran.

def extractStatistics(metrics) {
    if (metrics.samples) {
        return [tips: metrics.tips, added: metrics.samples.inserted, rejected: metrics.samples.rejected] + metrics.novel.collectEntries { rank, count -> ["novel ${rank}".toString(), count] }
    }
    return [
        species: metrics.species,
        'geodesic Pearson': metrics.geodesic.pearson,
        dimensions: metrics.subspace.dimensions,
        'withheld Pearson': metrics.subspace.heldout_pearson,
    ]
}

workflow SUMMARISE {
    take:
    metrics
    versions

    main:
    metrics.collectFile(storeDir: "${params.outdir}/multiqc") { meta, path ->
        def statistics = extractStatistics(new groovy.json.JsonSlurper().parseText(path.text))
        def content = [id: "cladeweave_${params.workflow}", section_name: "cladeweave ${params.workflow}", plot_type: 'table', data: [(meta.id): statistics]]
        ["${meta.id}_mqc.json", groovy.json.JsonOutput.toJson(content)]
    }
    versions
        .map { _process, tool, version -> "${tool}: \"${version}\"".toString() }
        .unique()
        .collectFile(name: 'cladeweave_mqc_versions.yml', storeDir: "${params.outdir}/pipeline_info", newLine: true, sort: true)
}
