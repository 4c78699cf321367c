"""What is known of a system that was run elsewhere, or earlier. A job fills it in from the system's `from`."""

from sigmavortex.settings.base import Group

# The `error` of a row for which the system's file has nothing.
NOT_IN_FILE = "The system's file lacks this question."


class Outside(Group):
    # Its file or files, as the job names them.
    path: str
    # A hash of their content and of the columns that are read.
    digest: str
    takes_rankings: bool
    # Where the answers are taken, no stage and no reader runs.
    takes_answers: bool
    # For a stored run: the label of its configuration.
    system: str | None = None
    # Whether the job sets a rule by which the answers are taken from the replies anew.
    extracts: bool = False

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to run but the measurements."""
        return self.takes_answers or self.system is not None
