"""The jobs that users run, each written once against the Study and Slide protocols."""
