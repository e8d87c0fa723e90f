include { CLADEWEAVE_WINDOWS } from '../modules/cladeweave/windows/main'
include { CLADEWEAVE_DISTANCES } from '../modules/cladeweave/distances/main'
include { CLADEWEAVE_EMBED } from '../modules/cladeweave/embed/main'
include { CLADEWEAVE_LAYERS } from '../modules/cladeweave/layers/main'
include { CLADEWEAVE_GEODESIC } from '../modules/cladeweave/geodesic/main'
include { CLADEWEAVE_SUBSPACE } from '../modules/cladeweave/subspace/main'
include { CLADEWEAVE_UMAP } from '../modules/cladeweave/umap/main'
include { CLADEWEAVE_COMPOSITION } from '../modules/cladeweave/composition/main'
include { CLADEWEAVE_GATHER } from '../modules/cladeweave/gather/main'
include { MODEL } from './shared'

// A genome's shard is the hash of its name modulo a power of two, so adding a genome usually changes only one shard.
def assignShards(rows) {
    def minShardCount = Math.ceil(rows.size() / params.genomes_per_shard.toString().toInteger()) as int
    def shardCount = Integer.highestOneBit(2 * minShardCount - 1)
    return rows
        .sort(false) { row -> row[0] }
        .groupBy { row -> Integer.parseInt(row[0].md5().take(7), 16) % shardCount }
        .collect { shardIndex, shardRows -> [[id: "shard${shardIndex}".toString(), names: shardRows.collect { row -> row[0] }], shardRows.collect { row -> row[1] }, []] }
}

// Emits all of a channel's files as one item, sorted by id so that -resume finds the same task inputs.
def collectSorted(outputs) {
    return outputs.toList().map { pairs -> [pairs.sort(false) { pair -> pair[0].id }.collect { pair -> pair[1] }] }
}

workflow STUDY {
    take:
    rows // one list of [name, genome file]
    tree
    taxonomy

    main:
    def taxa = taxonomy.map { paths -> [[:], paths] }
    def meta = channel.value([[id: 'all']])
    def phylogeny = tree.map { paths -> [paths] }
    CLADEWEAVE_WINDOWS(rows.flatMap { allRows -> assignShards(allRows) })
    def windows = collectSorted(CLADEWEAVE_WINDOWS.out.folder)

    // The k-mer baseline names the same genomes, so a genome without a tip stops the run before any embedding.
    def baselines = windows.map { item -> [item[0].collect { directory -> directory.resolve('baseline.safetensors') }.findAll { path -> path.exists() }] }
    CLADEWEAVE_DISTANCES(meta.combine(phylogeny).combine(baselines).map { row -> row + [[]] }, taxa)
    def distances = collectSorted(CLADEWEAVE_DISTANCES.out.distances)
    def randomWeightFlags = params.random_weights.toString().toBoolean() ? [false, true] : [false]
    def shards = CLADEWEAVE_WINDOWS.out.windows
        .filter { _meta, fasta -> fasta.size() > 0 }
        .combine(distances)
        .flatMap { shard, fasta, _distances -> randomWeightFlags.collect { isRandom -> [[id: shard.id + (isRandom ? '_random' : ''), random: isRandom], fasta] } }
    CLADEWEAVE_EMBED(shards, MODEL())
    def embeddings = collectSorted(CLADEWEAVE_EMBED.out.embeddings.filter { shard, _path -> !shard.random })
    def randomEmbeddings = collectSorted(CLADEWEAVE_EMBED.out.embeddings.filter { shard, _path -> shard.random })

    CLADEWEAVE_LAYERS(meta.combine(embeddings).combine(windows).combine(taxa).filter { row -> row[4] }.map { row -> row.take(3) }, taxa)
    def layerAndEmbeddings = CLADEWEAVE_LAYERS.out.metrics
        .map { _meta, path -> [[id: 'all', layer: new groovy.json.JsonSlurper().parseText(path.text).layers.best]] }
        .ifEmpty([[id: 'all']])
        .combine(embeddings)
    CLADEWEAVE_GEODESIC(layerAndEmbeddings.combine(distances).combine(windows).combine(randomEmbeddings), taxa)
    CLADEWEAVE_SUBSPACE(layerAndEmbeddings.combine(phylogeny).combine(windows).combine(randomEmbeddings), taxa)
    def embeddingsAndMap = layerAndEmbeddings.combine(collectSorted(CLADEWEAVE_SUBSPACE.out.map))
    CLADEWEAVE_UMAP(embeddingsAndMap, taxa)
    CLADEWEAVE_COMPOSITION(embeddingsAndMap.combine(windows))
    def analyses = CLADEWEAVE_LAYERS.out.folder.concat(
        CLADEWEAVE_GEODESIC.out.folder,
        CLADEWEAVE_SUBSPACE.out.folder,
        CLADEWEAVE_UMAP.out.folder,
        CLADEWEAVE_COMPOSITION.out.folder,
    )
    CLADEWEAVE_GATHER(analyses.toList().map { pairs -> [[id: 'all', name: 'study'], pairs.collect { pair -> pair[1] }] })

    emit:
    metrics = CLADEWEAVE_GATHER.out.metrics
    versions = CLADEWEAVE_WINDOWS.out.versions_cladeweave.mix(
        CLADEWEAVE_DISTANCES.out.versions_cladeweave,
        CLADEWEAVE_EMBED.out.versions_cladeweave,
        CLADEWEAVE_GATHER.out.versions_cladeweave,
    )
}
