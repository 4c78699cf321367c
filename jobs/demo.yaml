# All eight stages on a small, model-written multi-hop set.
datasets: [demo]
systems: [naive, paper, calibrated]
# For so few answers, converting these two to int8 would take longer than it saves.
nli: {precision: fp32, engine: stock}
judge: {precision: fp32, engine: stock}
