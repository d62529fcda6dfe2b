"""The verbs. numpy and protobuf are imported on first use, so that `--help` is instant."""
