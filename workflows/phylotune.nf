include { CLADEWEAVE_PRETRAIN } from '../modules/cladeweave/pretrain/main'
include { CLADEWEAVE_TRAIN } from '../modules/cladeweave/train/main'
include { CLADEWEAVE_CLADES } from '../modules/cladeweave/clades/main'
include { CLADEWEAVE_REGIONS } from '../modules/cladeweave/regions/main'
include { CLADEWEAVE_SUBTREE } from '../modules/cladeweave/subtree/main'
include { CLADEWEAVE_GRAFT } from '../modules/cladeweave/graft/main'
include { CLADEWEAVE_REPORT } from '../modules/cladeweave/report/main'
include { CALLS ; MODEL ; gather ; isTrained ; publishText ; getSampleTable ; scatter } from './shared'

workflow PHYLOTUNE {
    take:
    batches // [meta, [query files]]
    inputReference // [meta, reference directory], trained or not
    sequences // for --model pretrain

    main:
    def reference = inputReference
    def trainingVersions = channel.empty()
    if (params.model && params.model != 'kmer') {
        def model = params.model == 'pretrain' ? CLADEWEAVE_PRETRAIN(sequences.map { paths -> [[id: 'own'], paths] }).folder : MODEL()
        reference = CLADEWEAVE_TRAIN(inputReference, model).folder
        trainingVersions = CLADEWEAVE_TRAIN.out.versions_cladeweave
    }
    CALLS(batches, reference)
    CLADEWEAVE_CLADES(CALLS.out.calls.join(batches), reference, getSampleTable())
    CLADEWEAVE_REGIONS(
        CLADEWEAVE_CLADES.out.clade_json.combine(reference).map { meta, clades, _meta2, directory -> [meta + [neural: isTrained(directory)], clades] },
        reference,
    )
    CLADEWEAVE_SUBTREE(scatter(CLADEWEAVE_REGIONS.out.clade_json))

    // A batch whose samples all fall back to insertion has no clade.
    def placements = CLADEWEAVE_CLADES.out.placements
    def rebuiltClades = placements.join(gather(CLADEWEAVE_SUBTREE.out.clade_json), remainder: true)
    CLADEWEAVE_GRAFT(rebuiltClades.map { meta, jplace, clades -> [meta, clades ?: [], jplace] }, reference)
    publishText('tree.nwk', CLADEWEAVE_GRAFT.out.tree.map { meta, tree -> [meta, tree.text] })
    CLADEWEAVE_REPORT(CLADEWEAVE_GRAFT.out.tree.join(CALLS.out.callsAndEvidence).join(placements).join(CLADEWEAVE_GRAFT.out.folder), reference)

    emit:
    metrics = CLADEWEAVE_REPORT.out.metrics
    versions = trainingVersions.mix(
        CALLS.out.versions,
        CLADEWEAVE_CLADES.out.versions_cladeweave,
        CLADEWEAVE_REGIONS.out.versions_cladeweave,
        CLADEWEAVE_SUBTREE.out.versions_cladeweave,
        CLADEWEAVE_GRAFT.out.versions_cladeweave,
        CLADEWEAVE_REPORT.out.versions_cladeweave,
    )
}
