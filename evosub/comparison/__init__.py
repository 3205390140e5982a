"""Fair comparisons: the same splits for every method, paired statistics, and reports."""
