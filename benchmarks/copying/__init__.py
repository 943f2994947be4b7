"""The GPU benchmark's task, copying drawn ids, in jaxnmt and in PyTorch."""
