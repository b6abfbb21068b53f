"""What an analyst would try first. These only stand beside a model in a backtest, and read that model's history."""
