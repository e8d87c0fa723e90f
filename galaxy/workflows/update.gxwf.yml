class: GalaxyWorkflow
label: Update a tree
doc: Builds a reference, assigns each new sample to its smallest known taxon, and adds the samples to the tree.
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
  update:
    tool_id: cladeweave_update
    tool_version: 0.1.0+galaxy0
    doc: Inserts the samples, and keeps the existing tree fixed
    in:
      reference: build/folder
      queries: queries
outputs:
  reference:
    outputSource: build/folder
  finished tree:
    outputSource: update/out_tree
  calls:
    outputSource: update/out_calls
  evidence:
    outputSource: update/out_evidence
  page:
    outputSource: update/out_report
