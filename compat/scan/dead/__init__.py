"""The tests of the release that have one value from some floor up, and whether each can be removed."""

from compat.scan.dead.files import Files
from compat.scan.dead.guard import Flag, Guard, Kind, Removal, Span
from compat.scan.dead.survey import Survey, listed, surveyed

__all__ = ["Files", "Flag", "Guard", "Kind", "Removal", "Span", "Survey", "listed", "surveyed"]
