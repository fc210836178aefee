"""Speed, memory and accuracy targets, each measured beside its peer in the same run."""
