"""Draw figures and pages."""
