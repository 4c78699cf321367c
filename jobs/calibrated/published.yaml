# Corpora on which others have published. No weights were fitted on their questions.
datasets:
  - {name: hipporag_2wiki, path: wide/hipporag_2wiki/questions.jsonl, corpus: wide/hipporag_2wiki/corpus.jsonl}
  - {name: scifact, path: wide/scifact}
reader: null
systems: [naive, bm25, calibrated]
set: {sigma: false}
candidates: false
report: false
