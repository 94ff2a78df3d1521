"""The assets that check the pruner and the judge against known answers and annotators' labels."""
