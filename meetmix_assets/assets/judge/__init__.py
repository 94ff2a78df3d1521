"""The assets in which a model judges the minutes: by their facts, or by a rubric."""
