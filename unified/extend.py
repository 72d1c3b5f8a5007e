"""What backends, gradient rules and graph passes need beyond `unified`."""
