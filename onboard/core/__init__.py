"""The core that every shell drives: `Detector`, its time budget, and its warm-up."""
