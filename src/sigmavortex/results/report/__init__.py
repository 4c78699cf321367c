"""The report: one HTML page, and its tables and figures as files."""

from sigmavortex.results.report.writing import write_only, write_report

__all__ = ["write_only", "write_report"]
