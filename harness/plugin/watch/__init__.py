"""pytest's side of watching. The process that watches it is `harness.watcher`."""
