"""The protein networks, the baselines and the experiments of the two HoMCat commands."""
