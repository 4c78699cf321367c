# All eight stages on a small, model-written multi-hop set.
datasets: [demo]
systems: [naive, paper, calibrated]
