# Precision against recall traced by σ, δ and θ, and how the gate treats unanswerable questions. No reader runs.
datasets: [hotpotqa, 2wiki, musique, nq]
reader: null
systems:
  - naive
  - sigma_rag
  - paper
  - {name: sigma_rag, sweep: {sigma.n: {start: 0, stop: 10, step: 1}}}
  - name: paper
    sweep:
      - {sdc.delta: {start: 0, stop: 0.9, step: 0.1}}
      - {cpg.theta: [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3.5, 5]}
variants: [gold_removed, foreign]
curves: true
