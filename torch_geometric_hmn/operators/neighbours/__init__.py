"""The exact search for each point's nearest points."""
