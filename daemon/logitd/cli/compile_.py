def compile_() -> None:
    """Compile the kernels into their cache now, as when building an image."""
    from logitd.service.kernels import load_all

    load_all()
