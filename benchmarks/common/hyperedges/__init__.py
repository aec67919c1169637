"""The tasks and the baselines of the two commands on predicting hyperedges."""
