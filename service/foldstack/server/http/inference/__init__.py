"""The Open Inference Protocol (KServe V2) over REST, with its binary tensor extension."""
