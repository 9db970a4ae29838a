"""Who could end each thread's wait, and what follows from that."""
