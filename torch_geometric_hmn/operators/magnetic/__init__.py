"""The magnetic operator in its three forms: exact, bounded, and with the step phase."""
