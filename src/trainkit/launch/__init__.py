"""From overrides to finished records: plan the trials, stack them, and run each stack."""
