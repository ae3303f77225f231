"""Plans kept by name in an executor's store, and pruning that store."""

from planpact.catalogue.catalogue import Catalogue
from planpact.catalogue.entries import Duplicates, PrunedRun, SavedPlan, Schedule

__all__ = ["Catalogue", "Duplicates", "PrunedRun", "SavedPlan", "Schedule"]
