"""Pure functions from measurements and a policy to statuses, findings and a verdict."""
