"""The stages of `jaxnmt run`, its results and its report."""
