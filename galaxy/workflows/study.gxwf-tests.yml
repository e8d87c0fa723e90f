- doc: On simulated data
  job:
    genomes:
      class: Collection
      collection_type: list
      elements:
      - class: File
        path: ../tools/test-data/genome1.fasta
        filetype: fasta
        identifier: first
      - class: File
        path: ../tools/test-data/genome2.fasta
        filetype: fasta
        identifier: second
      - class: File
        path: ../tools/test-data/genome3.fasta
        filetype: fasta
        identifier: third
      - class: File
        path: ../tools/test-data/genome4.fasta
        filetype: fasta
        identifier: a b'; $(x)
    tree:
      class: File
      path: ../tools/test-data/genomes.nwk
      filetype: newick
    taxonomy:
      class: File
      path: ../tools/test-data/genomes.tsv
      filetype: tabular
  outputs:
    metrics:
      asserts:
      - that: has_text
        text: '"species": 4'
