"""Why a model of nodes predicts what it does."""
