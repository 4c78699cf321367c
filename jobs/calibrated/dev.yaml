# Retrieval and abstention. With the gate off, the `sigma` column gives the pass rate at every n.
datasets: [hotpotqa, 2wiki, musique, nq]
reader: null
systems:
  - naive
  - hybrid
  - {name: calibrated, sweep: {calibrated.null_from: [bank, foreign, gold_removed]}}
set: {sigma.n: null}
variants: [gold_removed, foreign]
candidates: false
report: false
