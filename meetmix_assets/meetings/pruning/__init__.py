"""Pruning: a pruner proposes lines to delete, and the guard overrules it for lines that must be kept."""
