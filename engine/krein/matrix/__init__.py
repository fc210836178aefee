"""The lazy `Dissimilarity`, its blocks, and what estimators accept."""
