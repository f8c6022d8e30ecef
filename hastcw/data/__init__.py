"""Image sets, their splits and transforms, and the files of features and latents."""
