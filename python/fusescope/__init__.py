"""What Fusescope must do inside Python: watching torch.compile. See docs/architecture.md."""
