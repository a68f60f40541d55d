"""Who may see or change a booking, and making the change, whether asked over ATEP or by voice."""
