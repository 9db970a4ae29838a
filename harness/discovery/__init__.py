"""From words and files to targets, and the builds that they run on."""
