"""Whether a place in a project can be reached on a release. None of the project's code runs."""

from compat.scan.flow.catalog import Catalog
from compat.scan.flow.project import Project, Weak
from compat.scan.flow.reach import Reach
from compat.scan.flow.state import Way

__all__ = ["Catalog", "Project", "Reach", "Way", "Weak"]
