"""Where work runs: the queues in front of the models, in this process or on Ray."""
