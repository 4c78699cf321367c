# Retrieval and abstention. With the gate off, the `sigma` column gives the pass rate at every n.
datasets: [hotpotqa, 2wiki, musique, nq]
reader: null
systems:
  - naive
  - {name: calibrated, sweep: {calibrated.null_from: [corpus, bank, gold_removed]}}
set: {sigma.n: null}
variants: [gold_removed]
foreign: [{name: medical, path: other/pubmedqa.jsonl, limit: 150}, {name: xquad, path: other/xquad.en.json, sample: 150}]
candidates: false
report: false
