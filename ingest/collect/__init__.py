"""The collector: sources are read into a spool on disk, and the spool is sent on."""
