# The gate on questions that people asked. CLAPNQ has unanswerable ones of its own. No weights have seen either set.
datasets:
  - {name: manuals, path: wide/manuals/questions.jsonl, corpus: wide/manuals/corpus.jsonl, chunk_words: 120}
  - {name: clapnq, path: wide/clapnq/questions.jsonl, corpus: wide/clapnq/corpus.jsonl}
reader: null
systems: [calibrated]
set: {sigma.n: null}
variants: [gold_removed]
candidates: false
report: false
