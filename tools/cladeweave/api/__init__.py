"""The public Python API: converts and checks the arguments, and calls a job. Import it as `cladeweave`."""
