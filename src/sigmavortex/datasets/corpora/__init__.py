"""The passages that are searched, and how long ones are cut."""
