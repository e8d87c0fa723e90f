class: GalaxyWorkflow
label: Tree-of-life study
doc: Tests whether a model's embeddings follow the tree. It uses 4-mer frequencies unless you select an installed
  model in the embed step.
creator:
- class: Organization
  name: cladeweave developers
license: MIT
release: 0.1.0
inputs:
  genomes:
    type: collection
    collection_type: list
    doc: A dataset for each genome, named as in the tree
  tree:
    type: data
    doc: A tree with branch lengths
  taxonomy:
    type: data
    doc: A table of ids with their taxa
steps:
  windows:
    tool_id: cladeweave_windows
    tool_version: 0.1.0+galaxy0
    doc: Samples windows from each genome, and tabulates its composition
    in:
      genomes: genomes
  embed:
    tool_id: cladeweave_embed
    tool_version: 0.1.0+galaxy0
    doc: Embeds the windows. No other step benefits from a GPU
    in:
      sequences: windows/out_windows
    state:
      model:
        source: kmer
      per_genome: true
  study:
    tool_id: cladeweave_study
    tool_version: 0.1.0+galaxy0
    doc: Runs all analyses, with their controls
    in:
      embeddings: embed/out_embeddings
      windows: windows/folder
      tree: tree
      taxonomy: taxonomy
outputs:
  metrics:
    outputSource: study/out_metrics
  plots:
    outputSource: study/out_plots
  page:
    outputSource: study/out_report
