include { CLADEWEAVE_SPLIT } from '../modules/cladeweave/split/main'
include { CLADEWEAVE_CLASSIFY } from '../modules/cladeweave/classify/main'
include { CLADEWEAVE_DOWNLOAD } from '../modules/cladeweave/download/main'

// Emits one item per file. Its meta map extends the batch's with the batch's id and its number of shards.
def scatter(outputs) {
    return outputs.flatMap { meta, paths ->
        def shardPaths = [paths].flatten()
        shardPaths.collect { path -> [meta + [id: "${meta.id}.${path.baseName}".toString(), batch: meta.id, shardCount: shardPaths.size()], path] }
    }
}

// Groups the shards' results by batch, in shard order. A batch is emitted as soon as it is complete.
def gather(outputs) {
    return outputs
        .map { meta, path -> [groupKey([id: meta.batch, name: meta.name], meta.shardCount), [meta.id, path]] }
        .groupTuple()
        .map { key, results -> [key.getGroupTarget(), results.sort(false) { result -> result[0] }.collect { result -> result[1] }] }
}

// Writes each text into its batch's output directory. publishDir cannot, as it takes only a task's entire output.
def publishText(name, texts) {
    return texts.subscribe { meta, text ->
        file("${params.outdir}/${meta.id}").mkdirs()
        file("${params.outdir}/${meta.id}/${name}").text = text
    }
}

// Returns the text of the shards' tables as one table, with only the first header.
def concatenateTables(tables) {
    return tables.head().text + tables.tail().collect { table -> table.text.substring(table.text.indexOf('\n') + 1) }.join()
}

def getSampleTable() {
    return [[:], params.sample_table ? file(params.sample_table) : []]
}

def isTrained(reference) {
    return reference.resolve('model').exists()
}

workflow CALLS {
    take:
    batches
    reference

    main:
    CLADEWEAVE_SPLIT(batches, reference, getSampleTable())
    shards = scatter(CLADEWEAVE_SPLIT.out.shard_fasta)
    CLADEWEAVE_CLASSIFY(
        shards.combine(reference).map { meta, shard, _meta2, directory -> [meta + [neural: isTrained(directory)], shard] },
        reference,
        getSampleTable(),
    )
    calls = gather(CLADEWEAVE_CLASSIFY.out.calls)
    publishText('calls.tsv', calls.map { meta, tables -> [meta, concatenateTables(tables)] })
    def evidence = gather(CLADEWEAVE_CLASSIFY.out.evidence)
    publishText('evidence.tsv', evidence.map { meta, tables -> [meta, concatenateTables(tables)] })

    emit:
    shards = shards
    calls = calls
    // The module `report` takes both kinds of table in one list.
    callsAndEvidence = calls.join(evidence).map { meta, callTables, evidenceTables -> [meta, callTables + evidenceTables] }
    versions = CLADEWEAVE_SPLIT.out.versions_cladeweave.mix(CLADEWEAVE_CLASSIFY.out.versions_cladeweave)
}

// Emits --model as a directory, which is downloaded once if it is a hub name. For kmer, it emits an empty list.
workflow MODEL {
    main:
    def name = params.model ?: 'kmer'
    model = name == 'kmer' || file(name).exists() ? channel.value([[:], name == 'kmer' ? [] : file(name)]) : CLADEWEAVE_DOWNLOAD([id: 'staged'], name).folder

    emit:
    model
}
