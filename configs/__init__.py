"""Settings, and the errors that users can mend."""
