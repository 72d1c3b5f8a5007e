"""What several backends need. It is private: a plugin has `unified.extend`."""
