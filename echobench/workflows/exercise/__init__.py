"""`doctor --exercise`: first contact with an instrument, one assumption at a time."""
