"""Verifying journals offline, by the contract alone. Nothing here imports the executor."""

from planpact.audit.batch import audit_journals
from planpact.audit.findings import Finding, Report

__all__ = ["Finding", "Report", "audit_journals"]
