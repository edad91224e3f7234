"""Running a network's graphs on data: training loops, stopping rules, many fits at once, and prediction."""
