"""Pruning: a pruner proposes lines to delete, and the guard has the last word."""
