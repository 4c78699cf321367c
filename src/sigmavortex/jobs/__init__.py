"""What to run: the job file, its systems, sweeps and ablations, and the plan. Nothing here starts a worker."""
