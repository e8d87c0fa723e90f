name: cladeweave
owner: cladeweave
description: Add new sequences to a phylogeny, and study the tree of life in DNA models
long_description: |
  Names each new sequence's smallest known taxon, flags new taxa and returns the finished tree, by likelihood
  placement or by PhyloTune. Also tests whether a DNA model's embeddings follow the tree of life.
categories:
  - Phylogenetics
type: unrestricted
auto_tool_repositories:
  name_template: "{{ tool_id }}"
  description_template: "{{ tool_name }}, of the cladeweave suite"
suite:
  name: suite_cladeweave
  description: All cladeweave tools
  type: repository_suite_definition
