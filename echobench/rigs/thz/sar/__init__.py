"""A run as a SAR scan: imported, calibrated, corrected and focused."""
