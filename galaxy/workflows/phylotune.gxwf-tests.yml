- doc: On simulated data
  job:
    markers:
      class: Collection
      collection_type: list
      elements:
      - class: File
        path: ../tools/test-data/marker1.fasta
        filetype: fasta
        identifier: a b'; $(x)
    tree:
      class: File
      path: ../tools/test-data/tree.nwk
      filetype: newick
    taxonomy:
      class: File
      path: ../tools/test-data/taxonomy.tsv
      filetype: tabular
    queries:
      class: File
      path: ../tools/test-data/queries.fasta
      filetype: fasta
  outputs:
    finished tree:
      asserts:
      - that: has_text
        text: species
    samples:
      asserts:
      - that: has_text
        text: rebuilt
    evidence:
      asserts:
      - that: has_text
        text: left_parent
