"""Object stores: MinIO, Azurite, doubles of what has no emulator, and a proxy that injects faults."""
