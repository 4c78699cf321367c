"""The `paper` profile: the stages as they were published."""
