"""Stop-and-go scans with waves."""
