"""What kernels are written with: typed pointers, machine primitives and the compiler's decorators."""
