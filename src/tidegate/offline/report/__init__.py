"""What a backtest caught and missed: tallied as decisions stream by, then drawn as one page."""
