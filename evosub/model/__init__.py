"""What predicts and what files store. It needs neither scikit-learn nor DEAP."""
