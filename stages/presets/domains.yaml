# VORTEXRAG's eleven presets. `domain: NAME` applies one, under whatever a system or job sets itself.
general:
  tve: {alpha: 0.50, beta: 0.25, gamma: 0.25}
  sdc: {tau: 0.80}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.40, beta: 0.35, gamma: 0.25}
scientific:
  tve: {alpha: 0.40, beta: 0.20, gamma: 0.40}
  sdc: {tau: 0.30}
  cpg: {theta: 4.0}
  rfg: {alpha: 0.30, beta: 0.40, gamma: 0.30}
medical:
  tve: {alpha: 0.45, beta: 0.15, gamma: 0.40}
  sdc: {tau: 0.35}
  cpg: {theta: 5.0}
  rfg: {alpha: 0.30, beta: 0.45, gamma: 0.25}
legal:
  tve: {alpha: 0.35, beta: 0.30, gamma: 0.35}
  sdc: {tau: 0.40}
  cpg: {theta: 4.5}
  rfg: {alpha: 0.35, beta: 0.40, gamma: 0.25}
cybersecurity:
  tve: {alpha: 0.35, beta: 0.30, gamma: 0.35}
  sdc: {tau: 0.45}
  cpg: {theta: 4.0}
  rfg: {alpha: 0.35, beta: 0.40, gamma: 0.25}
financial:
  tve: {alpha: 0.50, beta: 0.15, gamma: 0.35}
  sdc: {tau: 0.50}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.45, beta: 0.30, gamma: 0.25}
code:
  tve: {alpha: 0.30, beta: 0.45, gamma: 0.25}
  sdc: {tau: 0.60}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.40, beta: 0.35, gamma: 0.25}
educational:
  tve: {alpha: 0.55, beta: 0.20, gamma: 0.25}
  sdc: {tau: 0.65}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.50, beta: 0.25, gamma: 0.25}
historical:
  tve: {alpha: 0.45, beta: 0.20, gamma: 0.35}
  sdc: {tau: 0.90}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.40, beta: 0.35, gamma: 0.25}
customer:
  tve: {alpha: 0.60, beta: 0.15, gamma: 0.25}
  sdc: {tau: 0.95}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.55, beta: 0.25, gamma: 0.20}
creative:
  tve: {alpha: 0.65, beta: 0.20, gamma: 0.15}
  sdc: {tau: 1.20}
  cpg: {theta: 3.5}
  rfg: {alpha: 0.60, beta: 0.20, gamma: 0.20}
