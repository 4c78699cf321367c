# The eight cases that the VORTEXRAG publication works through, on model-written passages.
datasets: [worked_cases]
systems:
  - naive
  - sigma_rag
  - paper
  - calibrated
  # The publication runs each case under its own domain, which is the question's type.
  - name: paper_by_domain
    base: paper
    sweep:
      domain: [legal, medical, code, scientific, financial, cybersecurity, educational, historical]
candidates: true
