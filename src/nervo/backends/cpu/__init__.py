"""The compiler: `fusion` -> `lowering` -> `schedule` -> `phases` -> `kernels` and `driver` -> `llvm`."""
