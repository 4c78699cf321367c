# `calibrated` with the answer check in the place of the σ gate. It is what `ask` uses: see docs/library.md.
profile: calibrated
tve: true
vrc: true
answer_check: true
sdc: {enabled: true, delta: 0.01, fallback: 8}
cpg: {enabled: true, theta: 0.02}
rfg: {enabled: true, alpha: 0, beta: 1, gamma: 0, top_m: 8, min_share: 0.02}
ccb: {enabled: true, dedup_threshold: 0.98}
fv: {enabled: true, attempts: 1, delta: 0.5}
