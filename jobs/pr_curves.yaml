# Precision against recall traced by σ, δ and θ, and how the gate treats unanswerable questions. No reader runs.
datasets: [hotpotqa, 2wiki, musique, nq]
reader: null
systems:
  - naive
  - sigma_rag
  - paper
  - calibrated
  - {name: calibrated, sweep: [{sigma.n: [null]}, {sdc.delta: [0, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9]}]}
  - {name: sigma_rag, sweep: {sigma.n: {start: 0, stop: 10, step: 1}}}
  - name: paper
    sweep:
      - {sdc.delta: {start: 0, stop: 0.9, step: 0.1}}
      - {cpg.theta: [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3.5, 5]}
variants: [gold_removed, foreign]
curves: true
