"""Plants known causes of waiting, and scores what schedwhy says. See docs/accuracy.md."""
