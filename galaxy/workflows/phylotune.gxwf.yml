class: GalaxyWorkflow
label: PhyloTune
doc: Trains a small language model on the reference, and rebuilds each new sample's clade from the regions that
  it attends to.
creator:
- class: Organization
  name: cladeweave developers
license: MIT
release: 0.1.0
inputs:
  markers:
    type: collection
    collection_type: list
    doc: 'The reference''s sequences: a dataset for each marker, aligned or not'
  tree:
    type: data
    doc: The tree to add to
  taxonomy:
    type: data
    doc: A table of ids with their taxa
  queries:
    type: data
    doc: The new sequences
steps:
  build:
    tool_id: cladeweave_build
    tool_version: 0.1.0+galaxy0
    doc: Builds the reference, whose archive later runs can start from
    in:
      sequences: markers
      tree: tree
      taxonomy: taxonomy
  pretrain:
    tool_id: cladeweave_pretrain
    tool_version: 0.1.0+galaxy0
    doc: Pretrains a model on the markers, so that no download is required
    in:
      sequences: markers
  train:
    tool_id: cladeweave_train
    tool_version: 0.1.0+galaxy0
    doc: Trains the model to classify the reference's taxa
    in:
      reference: build/folder
      model|history: pretrain/folder
    state:
      model:
        source: history
  update:
    tool_id: cladeweave_update
    tool_version: 0.1.0+galaxy0
    doc: Classifies the samples, selects regions, rebuilds the clades and grafts them into the tree
    in:
      reference: train/folder
      queries: queries
    state:
      method: phylotune
outputs:
  trained reference:
    outputSource: train/folder
  finished tree:
    outputSource: update/out_tree
  calls:
    outputSource: update/out_calls
  evidence:
    outputSource: update/out_evidence
  samples:
    outputSource: update/out_samples
  page:
    outputSource: update/out_report
