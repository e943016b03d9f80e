"""Work on history: backtests, training and reports."""
