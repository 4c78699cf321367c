"""From a job file to a run folder: the plan, the cache, the Ray actors and tasks."""
