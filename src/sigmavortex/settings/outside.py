"""What is known of a system that was run elsewhere. A job fills it in from the system's `from`."""

from sigmavortex.settings.base import Group


class Outside(Group):
    # Its file or files, as the job names them.
    path: str
    # A hash of their content and of the columns that are read.
    digest: str
    takes_rankings: bool
    # Where the answers are taken, no stage and no reader runs.
    takes_answers: bool
