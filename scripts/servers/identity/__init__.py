"""Doubles of what signs a client in to AWS, Azure and Google, written from their API references."""
