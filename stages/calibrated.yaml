# The eight stages with methods that find multi-hop evidence: see docs/calibrated.md.
profile: calibrated
tve: true
vrc: true
sigma: true
sdc: {enabled: true, delta: 0.04, fallback: 2}
cpg: {enabled: true, theta: 0.1}
rfg: {enabled: true, alpha: 0, beta: 1, gamma: 0, top_m: 5}
ccb: {enabled: true, dedup_threshold: 0.98}
fv: {enabled: true, attempts: 1}
