"""Other programs' files: tables, Touchstone, containers of arrays, WAV, ARFF and whole scans."""
