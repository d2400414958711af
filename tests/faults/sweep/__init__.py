"""What faults/test_sweep.py is made of."""
