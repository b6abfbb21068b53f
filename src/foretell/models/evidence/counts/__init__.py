"""The part that answers `expect`."""
