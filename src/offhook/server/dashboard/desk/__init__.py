"""The front desk: the pages on which a business's staff run their day."""
