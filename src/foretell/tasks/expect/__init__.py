"""How many and how much, for any group of events. Each answer is learned from the history when it is asked for."""
