"""What is trained and on what: networks, data sets and initialisations."""
