"""What is kept of a call: its report, its receipts and its sound."""
